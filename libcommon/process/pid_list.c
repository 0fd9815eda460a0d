#include "libcommon/process/pid_list.h"

#include <errno.h>

#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/process.h"

enum {
	ENDED = -1,
};

static int compare_listed(const void *a, const void *b)
{
	return ((const struct listed_pid *)a)->pid - ((const struct listed_pid *)b)->pid;
}

bool pid_list_parse(struct pid_list *list, const char *text, struct error *err)
{
	struct str rest = str_from(text);
	do {
		uint64_t pid;
		if (!scan_number(&rest, &pid) || pid < 1 || pid > INT32_MAX ||
		    (rest.len > 0 && rest.data[0] != ','))
			return error_set(err,
			                 "needs a pid, or several parted by commas as `pgrep -d,` "
			                 "prints them, not '%s'",
			                 text);
		APPEND(list, (struct listed_pid){(pid_t)pid, ENDED});
	} while (scan_prefix(&rest, STR(",")));

	qsort(list->items, list->count, sizeof(*list->items), compare_listed);
	size_t count = 1;
	for (size_t i = 1; i < list->count; i++)
		if (list->items[i].pid != list->items[count - 1].pid)
			list->items[count++] = list->items[i];
	list->count = count;
	return true;
}

bool pid_list_bind(struct pid_list *list, struct error *err)
{
	AUTO(buffer_free) struct buffer missing = {0};
	size_t missing_count = 0;
	for (struct listed_pid *item = list->items; item < list->items + list->count; item++) {
		struct process_stat stat;
		const bool is_leader = process_is_leader(item->pid);
		if (!process_peek_stat(item->pid, &stat))
			buffer_printf(&missing, "%s%d", missing_count++ ? ", " : "", item->pid);
		else if (is_leader)
			item->started_ns = stat.started_ns;
		else
			return error_set(err,
			                 "pid %d: it is a thread, which -p takes only alone. Name "
			                 "its process instead",
			                 item->pid);
	}
	if (missing_count == list->count)
		return error_set_code(err, ESRCH, "no such processes: %s",
		                      buffer_cstring(&missing));
	if (missing_count > 0)
		message_warn("going on without %s: no such process", buffer_cstring(&missing));
	return true;
}

static bool is_running(const struct listed_pid *item)
{
	struct process_stat stat;
	return item->started_ns != ENDED && process_peek_stat(item->pid, &stat) &&
	       stat.started_ns == item->started_ns;
}

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	const struct listed_pid *item = bsearch(&(struct listed_pid){.pid = pid}, list->items,
	                                        list->count, sizeof(*item), compare_listed);
	return item && is_running(item);
}

bool pid_list_has_ended(const struct pid_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (is_running(&list->items[i]))
			return false;
	return true;
}

void pid_list_free(struct pid_list *list)
{
	free(list->items);
	*list = (struct pid_list){0};
}
