#include "libcommon/target/roster.h"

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

struct roster {
	struct process *leader;
	struct target *model;
	struct pattern *names;
	struct php_threads listed;
	struct php_threads listed_before;
	struct live_threads members;
	int64_t match_ns;   // when to match them with the kernel's threads, at the latest
	int64_t changed_ns; // when the table last changed
	int failed_looks;   // in a row
};

struct roster *roster_new(struct target *target, struct pattern *names)
{
	struct error ignored;
	struct roster *roster = xcalloc(1, sizeof(*roster));
	*roster = (struct roster){
		.leader = process_open(target->pid, &ignored),
		.model = target,
		.names = names,
	};
	return roster;
}

void roster_free(struct roster *roster)
{
	if (roster->leader)
		process_close(roster->leader);
	target_free(roster->model);
	php_threads_free(&roster->listed);
	php_threads_free(&roster->listed_before);
	live_threads_free(&roster->members);
	free(roster);
}

static bool includes(const struct live_threads *list, const struct live_thread *thread)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].task.tid == thread->task.tid &&
		    list->items[i].record == thread->record)
			return true;
	return false;
}

static bool is_wanted(const struct roster *roster, const struct live_thread *thread)
{
	struct error ignored;
	bool matches = false;
	return !roster->names ||
	       (pattern_test(roster->names, str_from(thread->task.name), &matches, &ignored) &&
	        matches);
}

// Returns whether every thread in the table was accounted for.
static bool match(struct roster *roster, const struct roster_listener *listener)
{
	struct live_threads now = {0};
	live_threads_match(&now, &roster->model->php, roster->model->pid, &roster->listed);
	bool is_whole = now.count == roster->listed.count;
	size_t count = 0;
	for (size_t i = 0; i < now.count; i++)
		if (is_wanted(roster, &now.items[i]))
			now.items[count++] = now.items[i];
	now.count = count;

	for (size_t i = 0; i < roster->members.count; i++)
		if (!includes(&now, &roster->members.items[i]))
			listener->leave(listener->context, roster->members.items[i].task.tid);
	count = 0;
	for (size_t i = 0; i < now.count; i++) {
		const struct live_thread thread = now.items[i];
		const bool is_member = includes(&roster->members, &thread);
		struct target *target =
			is_member ? NULL
				  : target_of_thread(roster->model, thread.task.tid, thread.record);
		if (target)
			listener->join(listener->context, target);
		if (target || is_member)
			now.items[count++] = thread;
		else
			is_whole = false;
	}
	now.count = count;
	live_threads_free(&roster->members);
	roster->members = now;
	return is_whole;
}

static bool has_changed(struct roster *roster)
{
	const struct php_threads *a = &roster->listed;
	const struct php_threads *b = &roster->listed_before;
	return a->count != b->count ||
	       memcmp(a->items, b->items, a->count * sizeof(*a->items)) != 0;
}

void roster_dismiss(struct roster *roster, const struct roster_listener *listener)
{
	for (size_t i = 0; i < roster->members.count; i++)
		listener->leave(listener->context, roster->members.items[i].task.tid);
	roster->members.count = 0;
}

int64_t roster_update(struct roster *roster, const struct roster_listener *listener, int64_t now_ns)
{
	const struct php_threads spare = roster->listed_before;
	roster->listed_before = roster->listed;
	roster->listed = spare;
	const bool is_listed = threads_list(&roster->model->php, &roster->listed);
	const int64_t next_ns =
		now_ns + MAX(LIST_INTERVAL_NS, (int64_t)roster->listed.count * LIST_NS_PER_THREAD);
	if (is_listed && has_changed(roster))
		roster->changed_ns = roster->match_ns = now_ns;
	roster->failed_looks = is_listed ? 0 : roster->failed_looks + 1;
	if (is_listed && now_ns < roster->match_ns)
		return next_ns;

	// A table that was caught changing is whole again at the next look.
	const bool is_over = !roster->leader || !process_is_alive(roster->leader) ||
	                     roster->failed_looks > MAX_FAILED_LOOKS;
	if (is_over) {
		roster_dismiss(roster, listener);
		return 0;
	}
	// A new thread is in the table before its globals are made. A dead one may stay for ever.
	if (is_listed)
		roster->match_ns =
			now_ns + (match(roster, listener) ? MATCH_INTERVAL_NS
		                                          : MIN((now_ns - roster->changed_ns) / 2,
		                                                MATCH_INTERVAL_NS));
	return next_ns;
}

void roster_forget(struct roster *roster, pid_t tid)
{
	struct live_threads *members = &roster->members;
	size_t count = 0;
	for (size_t i = 0; i < members->count; i++)
		if (members->items[i].task.tid != tid)
			members->items[count++] = members->items[i];
	members->count = count;
	roster->changed_ns = roster->match_ns = monotonic_ns();
}
