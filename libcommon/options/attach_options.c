#include "libcommon/options/attach_options.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/cli/cli.h"
#include "libcommon/process/selector.h"
#include "libcommon/zend/layout/layout_file.h"

void option_layout(const struct option_use *use)
{
	static struct arena arena; // lasts as long as the program
	struct error err = {0};
	const struct layout **layout = use->field;
	*layout = layout_load(use->text, &arena, &err);
	if (!*layout)
		cli_usage_error("%s: %s", use->name, err.message);
}

static void option_layout_hint(const struct option_use *use)
{
	struct interpreter_hints *hints = use->field;
	option_layout(&(struct option_use){use->row, use->name, use->text, &hints->layout});
	hints->layout_path = use->text;
}

static void option_php_regex(const struct option_use *use)
{
	static struct pattern *pattern; // lasts as long as the program
	option_pattern(&(struct option_use){use->row, use->name, use->text, &pattern});
	*(struct pattern **)use->field = pattern;
}

static void option_readable_file(const struct option_use *use)
{
	if (access(use->text, R_OK) != 0)
		cli_usage_error("%s: %s: %s", use->name, use->text, strerror(errno));
	option_text(use);
}

#define AT(field) OPTION_FIELD(struct attach_options, field)

const struct option_row attach_option_rows[] = {
	{.help = "Finding PHP (rarely needed):"},
	{"tid", 0, option_integer, AT(thread), "TID", "one thread of a thread-safe PHP", .min = 1},
	{"php-regex", 0, option_php_regex, AT(hints.file), "RE",
         .help = "the path of the file that holds PHP"},
	{"php-path", 0, option_readable_file, AT(hints.file_copy), "FILE",
         .help = "a copy of that file, for its symbols"},
	{"layout", 0, option_layout_hint, AT(hints), "FILE",
         .help = "a table for a PHP version that is not built in"},
	{"libpthread-regex", .value = "RE", .help = "ignored"},
	{0},
};

void option_one_pid(const struct option_use *use)
{
	pid_t *pid = use->field;
	if (*pid || strchr(use->text, ','))
		cli_usage_error("-p takes one pid here. Run this once for each process");
	*pid = (pid_t)option_parse_integer("-p", use->text, 1, INT32_MAX);
}

static void choose(const struct option_use *use, pid_t pid, struct selector *selector)
{
	struct process_choice *choice = use->field;
	process_choice_free(choice);
	choice->pid = pid;
	choice->selector = selector;
}

void option_pids(const struct option_use *use)
{
	struct error err = {0};
	struct pid_list pids = {0};
	if (!pid_list_parse(&pids, use->text, &err)) {
		pid_list_free(&pids);
		cli_usage_error("-p %s", err.message);
	}
	if (pids.count > 1) {
		choose(use, 0, selector_from_pids(pids));
		return;
	}
	choose(use, pids.items[0].pid, NULL);
	pid_list_free(&pids);
}

static void choose_by(const struct option_use *use,
                      struct selector *(*parse)(const char *text, struct error *err))
{
	struct error err = {0};
	struct selector *selector = parse(use->text, &err);
	if (!selector)
		cli_usage_error("%s: %s", use->name, err.message);
	choose(use, 0, selector);
}

void option_pgrep(const struct option_use *use)
{
	choose_by(use, selector_from_pgrep);
}

void option_target_regex(const struct option_use *use)
{
	choose_by(use, selector_from_pattern);
}

const struct option_row process_choice_rows[] = {
	{"pid", 'p', option_pids, .value = "PID", .is_once = true, .excludes = "pgrep target-regex",
         .help = "one process, or several with commas between"},
	{"pgrep", 'P', option_pgrep, .value = "ARGS", .is_once = true, .excludes = "target-regex",
         .help = "every process that pgrep ARGS lists, now or later"},
	{"target-regex", 0, option_target_regex, .value = "RE", .is_once = true,
         .help = "every process whose command line matches"},
	{0},
};
