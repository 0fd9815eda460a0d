#include "libcommon/target/thread_tracker.h"

#include "libcommon/base/clock.h"
#include "libcommon/target/thread_choice.h"

// The table is read this often, or more seldom the more threads it has.
#define LIST_INTERVAL_NS (10 * NS_PER_MS)
#define LIST_NS_PER_THREAD (NS_PER_MS / 2)
// A thread may be renamed, or may be followed by one with the very same record.
#define MATCH_INTERVAL_NS NS_PER_SECOND

enum {
	MAX_FAILED_LOOKS = 3,
};

struct thread_tracker {
	struct process *leader;
	struct target *model;
	struct pattern *names;
	const struct target_listener *listener;
	struct php_threads listed;
	struct php_threads listed_before;
	struct live_threads joined;
	int64_t match_ns;   // when to match them with the kernel's threads, at the latest
	int64_t changed_ns; // when the table last changed
	int failed_looks;   // in a row
};

struct thread_tracker *thread_tracker_new(struct target *target, struct pattern *names,
                                          const struct target_listener *listener)
{
	struct error ignored;
	struct thread_tracker *tracker = xcalloc(1, sizeof(*tracker));
	*tracker = (struct thread_tracker){
		.leader = process_open(target->pid, &ignored),
		.model = target,
		.names = names,
		.listener = listener,
	};
	return tracker;
}

void thread_tracker_free(struct thread_tracker *tracker)
{
	if (tracker->leader)
		process_close(tracker->leader);
	target_free(tracker->model);
	php_threads_free(&tracker->listed);
	php_threads_free(&tracker->listed_before);
	live_threads_free(&tracker->joined);
	free(tracker);
}

static bool includes(const struct live_threads *list, const struct live_thread *thread)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].task.tid == thread->task.tid &&
		    list->items[i].record == thread->record)
			return true;
	return false;
}

static bool is_wanted(const struct thread_tracker *tracker, const struct live_thread *thread)
{
	struct error ignored;
	bool matches = false;
	return !tracker->names ||
	       (pattern_test(tracker->names, str_from(thread->task.name), &matches, &ignored) &&
	        matches);
}

// Returns whether every thread in the table was accounted for.
static bool match(struct thread_tracker *tracker)
{
	struct live_threads now = {0};
	live_threads_match(&now, &tracker->model->php, tracker->model->pid, &tracker->listed);
	bool is_whole = now.count == tracker->listed.count;
	size_t count = 0;
	for (size_t i = 0; i < now.count; i++)
		if (is_wanted(tracker, &now.items[i]))
			now.items[count++] = now.items[i];
	now.count = count;

	for (size_t i = 0; i < tracker->joined.count; i++)
		if (!includes(&now, &tracker->joined.items[i]))
			tracker->listener->leave(tracker->listener->context,
			                         tracker->joined.items[i].task.tid);
	count = 0;
	for (size_t i = 0; i < now.count; i++) {
		const struct live_thread thread = now.items[i];
		const bool has_joined = includes(&tracker->joined, &thread);
		struct target *target =
			has_joined
				? NULL
				: target_of_thread(tracker->model, thread.task.tid, thread.record);
		if (target)
			tracker->listener->join(tracker->listener->context, target);
		if (target || has_joined)
			now.items[count++] = thread;
		else
			is_whole = false;
	}
	now.count = count;
	live_threads_free(&tracker->joined);
	tracker->joined = now;
	return is_whole;
}

static bool has_changed(struct thread_tracker *tracker)
{
	const struct php_threads *a = &tracker->listed;
	const struct php_threads *b = &tracker->listed_before;
	return a->count != b->count ||
	       memcmp(a->items, b->items, a->count * sizeof(*a->items)) != 0;
}

void thread_tracker_dismiss(struct thread_tracker *tracker)
{
	for (size_t i = 0; i < tracker->joined.count; i++)
		tracker->listener->leave(tracker->listener->context,
		                         tracker->joined.items[i].task.tid);
	tracker->joined.count = 0;
}

int64_t thread_tracker_update(struct thread_tracker *tracker, int64_t now_ns)
{
	const struct php_threads spare = tracker->listed_before;
	tracker->listed_before = tracker->listed;
	tracker->listed = spare;
	const bool is_listed = threads_list(&tracker->model->php, &tracker->listed);
	const int64_t next_ns =
		now_ns + MAX(LIST_INTERVAL_NS, (int64_t)tracker->listed.count * LIST_NS_PER_THREAD);
	if (is_listed && has_changed(tracker))
		tracker->changed_ns = tracker->match_ns = now_ns;
	tracker->failed_looks = is_listed ? 0 : tracker->failed_looks + 1;
	if (is_listed && now_ns < tracker->match_ns)
		return next_ns;

	// A table that was caught changing is whole again at the next look.
	const bool is_over = !tracker->leader || !process_is_alive(tracker->leader) ||
	                     tracker->failed_looks > MAX_FAILED_LOOKS;
	if (is_over)
		return 0;
	// A new thread is in the table before its globals are made. A dead one may stay for ever.
	if (is_listed)
		tracker->match_ns =
			now_ns + (match(tracker) ? MATCH_INTERVAL_NS
		                                 : MIN((now_ns - tracker->changed_ns) / 2,
		                                       MATCH_INTERVAL_NS));
	return next_ns;
}

void thread_tracker_forget(struct thread_tracker *tracker, pid_t tid)
{
	struct live_threads *joined = &tracker->joined;
	size_t count = 0;
	for (size_t i = 0; i < joined->count; i++)
		if (joined->items[i].task.tid != tid)
			joined->items[count++] = joined->items[i];
	joined->count = count;
	tracker->changed_ns = tracker->match_ns = monotonic_ns();
}
