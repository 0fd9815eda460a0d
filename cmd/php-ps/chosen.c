#include "cmd/php-ps/chosen.h"

#include "libcommon/base/scan.h"
#include "libcommon/process/process.h"
#include "libcommon/target/process_finder.h"

struct choosing {
	const struct process_choice *choice;
	struct chosen *chosen;
	struct buffer title;
};

static bool is_fpm_master(pid_t pid, struct buffer *title)
{
	return process_peek_title(pid, true, title) &&
	       str_starts_with(buffer_str(title), STR("php-fpm: master process"));
}

// For a process that we may not read, the name is all that there is to go by.
static bool is_named_like_php(pid_t pid, struct buffer *title)
{
	static const char *const ours[] = {"php-ps", "php-stackwalk", "php-watch", "php-probe",
	                                   "php-peek"};
	if (!process_peek_title(pid, false, title))
		return false;
	const struct str name = buffer_str(title);
	for (size_t i = 0; i < ARRAY_LENGTH(ours); i++)
		if (str_equal(name, str_from(ours[i])))
			return false;
	return scan_contains(name, STR("php")) || str_equal(name, STR("apache2")) ||
	       str_equal(name, STR("httpd"));
}

static void add(void *context, pid_t pid)
{
	struct choosing *choosing = context;
	const struct process_choice *choice = choosing->choice;
	if (is_fpm_master(pid, &choosing->title)) {
		choosing->chosen->master_count++;
		return;
	}
	const bool is_matched = choice->selector && selector_matches(choice->selector, pid);
	const bool is_named =
		!choice->follows_descendants &&
		(pid == choice->pid || (is_matched && selector_is_list(choice->selector)));
	const bool looks_wanted =
		is_matched || pid == choice->pid || is_named_like_php(pid, &choosing->title);
	APPEND(choosing->chosen, (struct chosen_process){pid, is_named, looks_wanted});
}

static bool offer(void *context, struct found_process *process, int64_t now_ns)
{
	(void)now_ns;
	add(context, process->pid);
	return false;
}

static void add_if_child(void *context, pid_t pid)
{
	const struct choosing *choosing = context;
	struct process_stat stat;
	if (process_peek_stat(pid, &stat) && stat.parent == choosing->choice->pid)
		add(context, pid);
}

static void visit_all(pid_visit_fn *visit, struct choosing *choosing)
{
	struct pid_watch processes;
	pid_watch_open(&processes);
	pid_watch_sweep(&processes, INT64_MAX, visit, choosing);
	pid_watch_close(&processes);
}

bool chosen_list(struct chosen *chosen, const struct process_choice *choice, struct error *err)
{
	const bool is_all = !choice->pid && !choice->selector;
	if (!is_all && !process_choice_begin(choice, err))
		return false;
	struct choosing choosing = {choice, chosen, {0}};
	if (is_all)
		visit_all(add, &choosing);
	else if (choice->pid && !choice->follows_descendants &&
	         is_fpm_master(choice->pid, &choosing.title))
		visit_all(add_if_child, &choosing);
	else
		process_finder_free(
			process_finder_start(
				&(struct finder_options){.processes = *choice},
				(struct finder_owner){.offer = offer, .context = &choosing}),
			NULL);
	buffer_free(&choosing.title);
	return true;
}
