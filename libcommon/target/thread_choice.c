#include "libcommon/target/thread_choice.h"

#include <errno.h>
#include <inttypes.h>

#include "libcommon/process/process.h"

enum {
	MAX_LISTED = 24,
	MAX_THREAD_ID = 1 << 22,
};

static bool is_task(const void *tasks, int32_t id)
{
	return tasks ? task_list_find_inner(tasks, id) != NULL : id <= MAX_THREAD_ID;
}

static int compare_ids(const void *a, const void *b)
{
	const pid_t left = ((const struct live_thread *)a)->task.tid;
	const pid_t right = ((const struct live_thread *)b)->task.tid;
	return (left > right) - (left < right);
}

void live_threads_match(struct live_threads *live, const struct interpreter *php, pid_t pid,
                        const struct php_threads *threads)
{
	AUTO(task_list_free) struct task_list tasks = {0};
	if (pid)
		task_list_read(&tasks, pid);
	live->count = 0;
	RESERVE(live->items, live->capacity, threads->count);
	for (size_t i = 0; i < threads->count; i++) {
		const struct php_thread *thread = &threads->items[i];
		const int32_t id = thread_read_id(php->space, thread, is_task, pid ? &tasks : NULL);
		const struct task_name nameless = {id, id, "?"};
		const struct task_name *task =
			pid || !id ? task_list_find_inner(&tasks, id) : &nameless;
		struct interpreter own = *php;
		if (task && threads_enter(&own, thread->record))
			live->items[live->count++] =
				(struct live_thread){*task, thread->record, own.executor_globals};
	}
	qsort(live->items, live->count, sizeof(*live->items), compare_ids);
}

void live_threads_read(struct live_threads *live, const struct interpreter *php, pid_t pid)
{
	AUTO(php_threads_free) struct php_threads threads = {0};
	threads_list(php, &threads);
	live_threads_match(live, php, pid, &threads);
}

void live_threads_free(struct live_threads *live)
{
	free(live->items);
	*live = (struct live_threads){0};
}

static bool append_list(const struct live_threads *live, struct error *err)
{
	for (size_t i = 0; i < MIN(live->count, MAX_LISTED); i++)
		error_append(err, "%s%d (%.16s)", i > 0 ? ", " : "", live->items[i].task.tid,
		             live->items[i].task.name);
	if (live->count > MAX_LISTED)
		error_append(err, " and %zu more, which php-eg-addr lists",
		             live->count - MAX_LISTED);
	return false;
}

// It is the least likely to be starting or ending. Ids wrap around, so they do not tell.
static void put_oldest_first(struct live_threads *live)
{
	size_t oldest = 0;
	int64_t earliest_ns = INT64_MAX;
	for (size_t i = 0; i < live->count; i++) {
		struct process_stat stat;
		if (process_peek_stat(live->items[i].task.tid, &stat) &&
		    stat.started_ns < earliest_ns) {
			earliest_ns = stat.started_ns;
			oldest = i;
		}
	}
	const struct live_thread first = live->items[0];
	live->items[0] = live->items[oldest];
	live->items[oldest] = first;
}

bool thread_choose(struct interpreter *php, pid_t pid, struct thread_wish wish, pid_t *tid,
                   struct error *err)
{
	AUTO(live_threads_free) struct live_threads live = {0};
	live_threads_read(&live, php, pid);
	if (live.count == 0)
		return error_set_code(err, EAGAIN,
		                      "it has a thread-safe PHP, but no thread runs it");
	const bool is_free = !wish.tid && !wish.executor_globals;
	if (is_free && !wish.any_will_do && live.count > 1) {
		error_set_code(err, EEXIST,
		               "it has %zu PHP threads. Name one with %s: ", live.count,
		               pid ? "-p or --tid" : "--tid");
		return append_list(&live, err);
	}
	if (is_free && pid)
		put_oldest_first(&live);

	for (size_t i = 0; i < live.count; i++) {
		const struct live_thread *chosen = &live.items[i];
		*tid = chosen->task.tid;
		if ((!wish.tid || chosen->task.tid == wish.tid) &&
		    (!wish.executor_globals || chosen->executor_globals == wish.executor_globals) &&
		    threads_enter(php, chosen->record))
			return true;
	}
	if (wish.executor_globals)
		error_set_code(err, EAGAIN,
		               "-x %#" PRIx64
		               " is not what php-eg-addr prints for %s. The PHP threads "
		               "are ",
		               wish.executor_globals, wish.tid ? "that thread" : "any thread");
	else
		error_set_code(err, EAGAIN, "thread %d runs no PHP. Those that do are ", wish.tid);
	return append_list(&live, err);
}
