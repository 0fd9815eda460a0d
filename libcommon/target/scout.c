#include "libcommon/target/scout.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/process/pid_watch.h"

#define MIN_LOOK_NS NS_PER_MS
// A new process has this long to take its title or run its program. After that it is the sweep's.
#define YOUTH_NS (200 * NS_PER_MS)
// How often one that is chosen, but is not PHP, is checked for an exec.
#define MAX_WAIT_NS (20 * NS_PER_MS)
#define MAX_RETRY_NS (2 * NS_PER_SECOND)

enum {
	// The sweep may take so much of the time since its last slice.
	SWEEP_PERCENT = 3,
	MAX_CAUSES = 8,
	MAX_GENERATIONS = 64,
};

enum standing {
	STANDING_GONE,
	STANDING_NEW,    // it does not match, but is young
	STANDING_CHOSEN, // it is to be sampled, if it is or becomes PHP
	STANDING_MEMBER,
};

struct prospect {
	pid_t pid;
	enum standing standing;
	bool is_kin;     // the root, or a descendant of what was chosen
	bool is_refused; // with its present program
	int64_t started_ns;
	struct file_id program;
	int64_t since_ns; // when it, or its program, was first seen
	int64_t look_ns;
	int64_t attach_ns;
	struct roster *roster; // of a member that is thread-safe
};

struct scout {
	struct scout_options options;
	struct scout_listener listener;
	struct attach_memory memory;
	struct pid_watch watch;
	pid_t own_pid;
	struct prospect *prospects; // by pid
	size_t count;
	size_t capacity;
	size_t member_count;
	int64_t now_ns;
	int64_t looked_ns;
	int64_t swept_ns;
	bool is_beginning;
	int causes[MAX_CAUSES]; // of the refusals that were told
	size_t cause_count;
};

struct scout *scout_new(const struct scout_options *options)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

	struct scout *scout = xcalloc(1, sizeof(*scout));
	scout->options = *options;
	scout->options.attach.patience = ATTACH_DO_NOT_WAIT;
	scout->options.attach.memory = &scout->memory;
	scout->own_pid = getpid();
	pid_watch_open(&scout->watch);
	RESERVE(scout->prospects, scout->capacity, 1);
	return scout;
}

void scout_free(struct scout *scout)
{
	for (size_t i = 0; i < scout->count; i++)
		if (scout->prospects[i].roster)
			roster_free(scout->prospects[i].roster);
	attach_memory_free(&scout->memory);
	pid_watch_close(&scout->watch);
	free(scout->prospects);
	free(scout);
}

static size_t place_of(const struct scout *scout, pid_t pid)
{
	size_t low = 0;
	for (size_t high = scout->count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (scout->prospects[middle].pid < pid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct prospect *find(const struct scout *scout, pid_t pid)
{
	struct prospect *prospect = &scout->prospects[place_of(scout, pid)];
	const bool is_there = prospect < scout->prospects + scout->count && prospect->pid == pid;
	return is_there && prospect->standing != STANDING_GONE ? prospect : NULL;
}

static void keep(struct scout *scout, const struct prospect *prospect)
{
	const size_t place = place_of(scout, prospect->pid);
	if (place == scout->count || scout->prospects[place].pid != prospect->pid) {
		RESERVE(scout->prospects, scout->capacity, scout->count + 1);
		memmove(&scout->prospects[place + 1], &scout->prospects[place],
		        (scout->count++ - place) * sizeof(*prospect));
	}
	scout->prospects[place] = *prospect;
}

static bool has_chosen_ancestor(const struct scout *scout, struct process_stat stat)
{
	// Later on, a parent is always met before its child.
	for (int left = scout->is_beginning ? MAX_GENERATIONS : 1; left > 0; left--) {
		const struct prospect *parent = find(scout, stat.parent);
		if (stat.parent == scout->own_pid)
			return scout->options.is_root_our_child;
		if (parent && parent->standing >= STANDING_CHOSEN &&
		    parent->started_ns <= stat.started_ns)
			return true;
		if (left > 1 && !process_peek_stat(stat.parent, &stat))
			break;
	}
	return false;
}

static void refuse(struct scout *scout, struct prospect *prospect, const struct error *cause)
{
	if (prospect->is_refused)
		return;
	prospect->is_refused = true;
	size_t known = 0;
	while (known < scout->cause_count && scout->causes[known] != cause->code)
		known++;
	const bool is_new = known == scout->cause_count && known < MAX_CAUSES;
	if (is_new)
		scout->causes[scout->cause_count++] = cause->code;
	scout->listener.refusal(scout->listener.context, is_new ? cause : NULL);
}

static void let_go(struct scout *scout, struct prospect *prospect)
{
	scout->member_count--;
	prospect->standing = STANDING_CHOSEN;
	prospect->look_ns = 0;
}

static bool matches(const struct scout *scout, pid_t pid)
{
	return scout->options.selector && selector_matches(scout->options.selector, pid);
}

static bool has_list(const struct scout *scout)
{
	return scout->options.selector && selector_is_list(scout->options.selector);
}

// One that the user has named must be PHP, or become it soon, unless it is only the head of a
// family.
static bool should_be_php(const struct scout *scout, const struct prospect *prospect)
{
	const int64_t age = scout->is_beginning ? clock_ns(CLOCK_BOOTTIME) - prospect->started_ns
	                                        : scout->now_ns - prospect->since_ns;
	return has_list(scout) && !scout->options.follows_descendants && age >= NS_PER_SECOND;
}

static void look_at_threads(struct scout *scout, struct prospect *prospect)
{
	const struct scout_listener *to = &scout->listener;
	const struct roster_listener listener = {to->join, to->leave, to->context};
	const bool is_young = scout->now_ns - prospect->since_ns < YOUTH_NS;
	if (is_young && !prospect->is_kin && !matches(scout, prospect->pid)) {
		roster_dismiss(prospect->roster, &listener);
	} else {
		prospect->look_ns = roster_update(prospect->roster, &listener, scout->now_ns);
		if (prospect->look_ns)
			return;
	}
	roster_free(prospect->roster);
	prospect->roster = NULL;
	prospect->since_ns = prospect->attach_ns = scout->now_ns;
	let_go(scout, prospect);
}

static void admit(struct scout *scout, struct prospect *prospect, struct target *target)
{
	prospect->standing = STANDING_MEMBER;
	scout->member_count++;
	if (!target->stands_for_all) {
		scout->listener.join(scout->listener.context, target);
		return;
	}
	prospect->roster = roster_new(target, scout->options.thread_names);
	look_at_threads(scout, prospect);
}

static void try_attach(struct scout *scout, struct prospect *prospect)
{
	const int64_t now = scout->now_ns;
	const struct file_id program = process_peek_program(prospect->pid);
	if (!file_id_equal(program, prospect->program)) {
		prospect->program = program;
		prospect->since_ns = prospect->attach_ns = now;
		prospect->is_refused = false;
	}
	const size_t limit = scout->options.max_members;
	if (now < prospect->attach_ns || (limit > 0 && scout->member_count >= limit))
		return;

	struct error err = {0};
	struct target *target = target_attach(prospect->pid, &scout->options.attach, &err);
	const int64_t age = now - prospect->since_ns;
	if (target) {
		admit(scout, prospect, target);
		return;
	}
	prospect->attach_ns = now + MIN(age / 4, MAX_RETRY_NS);
	const bool may_be_starting = err.code == EAGAIN && age < NS_PER_SECOND;
	if (err.code == EMFILE)
		error_append(&err, ". Each process takes four: raise the hard limit (ulimit -Hn)");
	const bool is_passed_over = err.code == ENOEXEC && !should_be_php(scout, prospect);
	if (!is_passed_over && err.code != ESRCH && err.code != ECANCELED && !may_be_starting)
		refuse(scout, prospect, &err);
}

// A forked worker has its parent's title at first.
static void look_at_member(struct scout *scout, struct prospect *prospect)
{
	const int64_t age = scout->now_ns - prospect->since_ns;
	prospect->look_ns = age < YOUTH_NS && !prospect->is_kin
	                            ? scout->now_ns + MAX(2 * age, MIN_LOOK_NS)
	                            : INT64_MAX;
	if (prospect->is_kin || matches(scout, prospect->pid))
		return;
	scout->listener.leave(scout->listener.context, prospect->pid);
	scout->member_count--;
	prospect->standing = STANDING_NEW;
	prospect->look_ns = 0;
}

// Orphans of a launched command become our children. The command itself is left to its launcher.
static void reap(const struct scout *scout, pid_t pid)
{
	if (scout->options.is_root_our_child && pid != scout->options.root)
		waitpid(pid, NULL, WNOHANG);
}

static void look(struct scout *scout, struct prospect *prospect)
{
	if (prospect->roster) {
		look_at_threads(scout, prospect);
		return;
	}
	if (prospect->standing == STANDING_MEMBER) {
		look_at_member(scout, prospect);
		return;
	}
	const int64_t age = scout->now_ns - prospect->since_ns;
	const bool is_match = matches(scout, prospect->pid);
	struct process_stat stat = {0};
	const bool needs_stat = is_match || prospect->is_kin || scout->options.follows_descendants;
	const bool is_alive = needs_stat && process_peek_stat(prospect->pid, &stat);
	if (stat.state == 'Z')
		reap(scout, prospect->pid);
	if (prospect->started_ns && (!is_alive || stat.started_ns != prospect->started_ns))
		*prospect = (struct prospect){.pid = prospect->pid, .since_ns = prospect->since_ns};
	if (is_alive && scout->options.follows_descendants && !prospect->is_kin)
		prospect->is_kin = has_chosen_ancestor(scout, stat);

	if (is_alive && (is_match || prospect->is_kin) &&
	    (prospect->pid == scout->options.root || process_is_leader(prospect->pid))) {
		prospect->standing = STANDING_CHOSEN;
		prospect->started_ns = stat.started_ns;
		prospect->look_ns = scout->now_ns + MIN(age / 16, MAX_WAIT_NS);
		try_attach(scout, prospect);
	} else {
		// A pid is handed out some time before its process can be seen.
		prospect->standing =
			age < YOUTH_NS && stat.state != 'Z' ? STANDING_NEW : STANDING_GONE;
		prospect->look_ns = scout->now_ns + MAX(age, MIN_LOOK_NS);
	}
}

static void meet(struct scout *scout, pid_t pid, int64_t since_ns)
{
	if (pid == scout->own_pid || find(scout, pid))
		return;
	struct prospect prospect = {.pid = pid, .standing = STANDING_NEW, .since_ns = since_ns};
	look(scout, &prospect);
	if (prospect.standing != STANDING_GONE)
		keep(scout, &prospect);
}

static void meet_new(void *context, pid_t pid)
{
	meet(context, pid, ((struct scout *)context)->now_ns);
}

static void meet_old(void *context, pid_t pid)
{
	meet(context, pid, ((struct scout *)context)->now_ns - YOUTH_NS);
}

static bool watches_others(const struct scout *scout)
{
	return scout->options.selector || scout->options.follows_descendants;
}

void scout_begin(struct scout *scout, const struct scout_listener *listener)
{
	const struct scout_options *options = &scout->options;
	scout->listener = *listener;
	scout->now_ns = monotonic_ns();
	if (options->root) {
		struct prospect root = {
			.pid = options->root, .is_kin = true, .since_ns = scout->now_ns};
		look(scout, &root);
		if (root.standing > STANDING_NEW)
			keep(scout, &root);
	}
	scout->is_beginning = true;
	if (watches_others(scout))
		pid_watch_sweep(&scout->watch, INT64_MAX, meet_old, scout);
	scout->is_beginning = false;
}

void scout_look_for_new(struct scout *scout, int64_t now_ns)
{
	if (now_ns - scout->looked_ns < MIN_LOOK_NS)
		return;
	scout->now_ns = scout->looked_ns = now_ns;
	for (size_t i = 0; i < scout->count; i++) {
		struct prospect *prospect = &scout->prospects[i];
		if (prospect->standing != STANDING_GONE && prospect->look_ns <= now_ns)
			look(scout, prospect);
	}
	size_t count = 0;
	for (size_t i = 0; i < scout->count; i++)
		if (scout->prospects[i].standing != STANDING_GONE)
			scout->prospects[count++] = scout->prospects[i];
	scout->count = count;
	if (watches_others(scout))
		pid_watch_list_new(&scout->watch, meet_new, scout);
}

void scout_sweep(struct scout *scout, int64_t now_ns)
{
	const int64_t slice_ns = MIN(now_ns - scout->swept_ns, YOUTH_NS) * SWEEP_PERCENT / 100;
	if (now_ns - scout->swept_ns < MIN_LOOK_NS)
		return;
	scout->now_ns = scout->swept_ns = now_ns;
	if (scout->options.selector)
		selector_refresh(scout->options.selector, meet_old, scout);
	if (watches_others(scout))
		pid_watch_sweep(&scout->watch, slice_ns, meet_old, scout);
}

void scout_release(struct scout *scout, const struct target *target, const struct error *failure)
{
	const pid_t pid = target->process->pid;
	struct prospect *prospect = find(scout, pid == scout->options.root ? pid : target->pid);
	// A thread that failed stays on the roster, so that it does not join again.
	if (!prospect->roster)
		let_go(scout, prospect);
	else if (!failure)
		roster_forget(prospect->roster, pid);
	if (!failure) {
		prospect->since_ns = prospect->attach_ns = scout->now_ns;
		return;
	}
	struct error named = *failure;
	error_prefix(&named, "pid %d", pid);
	refuse(scout, prospect, &named);
	prospect->attach_ns = scout->now_ns + MAX_RETRY_NS;
}

static bool is_awaited(const struct scout *scout, const struct prospect *prospect)
{
	const bool is_young = scout->now_ns - prospect->since_ns < NS_PER_SECOND;
	if (scout->options.follows_descendants)
		return is_young || prospect->pid == scout->options.root ||
		       matches(scout, prospect->pid);
	// One of a list may have been waiting for room.
	return (is_young || has_list(scout)) && !prospect->is_refused;
}

bool scout_is_exhausted(const struct scout *scout)
{
	if ((scout->options.selector && !has_list(scout)) || scout->member_count > 0)
		return false;
	for (size_t i = 0; i < scout->count; i++)
		if (scout->prospects[i].standing == STANDING_CHOSEN &&
		    is_awaited(scout, &scout->prospects[i]))
			return false;
	return true;
}
