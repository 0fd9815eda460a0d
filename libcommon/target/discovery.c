#include "libcommon/target/discovery.h"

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

struct candidate {
	pid_t pid;
	enum standing standing;
	bool is_kin;     // the root, or a descendant of what was chosen
	bool is_refused; // with its present program
	int64_t started_ns;
	struct file_id program;
	int64_t since_ns; // when it, or its program, was first seen
	int64_t look_ns;
	int64_t attach_ns;
	struct thread_tracker *tracker; // of a member that is thread-safe
};

struct discovery {
	struct discovery_options options;
	struct discovery_listener listener;
	struct attach_memory memory;
	struct pid_watch watch;
	pid_t own_pid;
	struct candidate *candidates; // by pid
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

struct discovery *discovery_new(const struct discovery_options *options)
{
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

	struct discovery *discovery = xcalloc(1, sizeof(*discovery));
	discovery->options = *options;
	discovery->options.attach.patience = ATTACH_DO_NOT_WAIT;
	discovery->options.attach.memory = &discovery->memory;
	discovery->own_pid = getpid();
	pid_watch_open(&discovery->watch);
	RESERVE(discovery->candidates, discovery->capacity, 1);
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	for (size_t i = 0; i < discovery->count; i++)
		if (discovery->candidates[i].tracker)
			thread_tracker_free(discovery->candidates[i].tracker);
	attach_memory_free(&discovery->memory);
	pid_watch_close(&discovery->watch);
	free(discovery->candidates);
	free(discovery);
}

static size_t place_of(const struct discovery *discovery, pid_t pid)
{
	size_t low = 0;
	for (size_t high = discovery->count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (discovery->candidates[middle].pid < pid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct candidate *find(const struct discovery *discovery, pid_t pid)
{
	struct candidate *candidate = &discovery->candidates[place_of(discovery, pid)];
	const bool is_there =
		candidate < discovery->candidates + discovery->count && candidate->pid == pid;
	return is_there && candidate->standing != STANDING_GONE ? candidate : NULL;
}

static void keep(struct discovery *discovery, const struct candidate *candidate)
{
	const size_t place = place_of(discovery, candidate->pid);
	if (place == discovery->count || discovery->candidates[place].pid != candidate->pid) {
		RESERVE(discovery->candidates, discovery->capacity, discovery->count + 1);
		memmove(&discovery->candidates[place + 1], &discovery->candidates[place],
		        (discovery->count++ - place) * sizeof(*candidate));
	}
	discovery->candidates[place] = *candidate;
}

static bool has_chosen_ancestor(const struct discovery *discovery, struct process_stat stat)
{
	// Later on, a parent is always met before its child.
	for (int left = discovery->is_beginning ? MAX_GENERATIONS : 1; left > 0; left--) {
		const struct candidate *parent = find(discovery, stat.parent);
		if (stat.parent == discovery->own_pid)
			return discovery->options.is_root_our_child;
		if (parent && parent->standing >= STANDING_CHOSEN &&
		    parent->started_ns <= stat.started_ns)
			return true;
		if (left > 1 && !process_peek_stat(stat.parent, &stat))
			break;
	}
	return false;
}

static void refuse(struct discovery *discovery, struct candidate *candidate,
                   const struct error *cause)
{
	if (candidate->is_refused)
		return;
	candidate->is_refused = true;
	size_t known = 0;
	while (known < discovery->cause_count && discovery->causes[known] != cause->code)
		known++;
	const bool is_new = known == discovery->cause_count && known < MAX_CAUSES;
	if (is_new)
		discovery->causes[discovery->cause_count++] = cause->code;
	discovery->listener.refusal(discovery->listener.context, is_new ? cause : NULL);
}

static void let_go(struct discovery *discovery, struct candidate *candidate)
{
	discovery->member_count--;
	candidate->standing = STANDING_CHOSEN;
	candidate->look_ns = 0;
}

static bool matches(const struct discovery *discovery, pid_t pid)
{
	return discovery->options.selector && selector_matches(discovery->options.selector, pid);
}

static bool has_list(const struct discovery *discovery)
{
	return discovery->options.selector && selector_is_list(discovery->options.selector);
}

// One that the user has named must be PHP, or become it soon, unless it is only the head of a
// family.
static bool should_be_php(const struct discovery *discovery, const struct candidate *candidate)
{
	const int64_t age = discovery->is_beginning
	                            ? clock_ns(CLOCK_BOOTTIME) - candidate->started_ns
	                            : discovery->now_ns - candidate->since_ns;
	return has_list(discovery) && !discovery->options.follows_descendants &&
	       age >= NS_PER_SECOND;
}

static void look_at_threads(struct discovery *discovery, struct candidate *candidate)
{
	const struct discovery_listener *to = &discovery->listener;
	const struct thread_tracker_listener listener = {to->join, to->leave, to->context};
	const bool is_young = discovery->now_ns - candidate->since_ns < YOUTH_NS;
	if (is_young && !candidate->is_kin && !matches(discovery, candidate->pid)) {
		thread_tracker_dismiss(candidate->tracker, &listener);
	} else {
		candidate->look_ns =
			thread_tracker_update(candidate->tracker, &listener, discovery->now_ns);
		if (candidate->look_ns)
			return;
	}
	thread_tracker_free(candidate->tracker);
	candidate->tracker = NULL;
	candidate->since_ns = candidate->attach_ns = discovery->now_ns;
	let_go(discovery, candidate);
}

static void admit(struct discovery *discovery, struct candidate *candidate, struct target *target)
{
	candidate->standing = STANDING_MEMBER;
	discovery->member_count++;
	if (!target->stands_for_all) {
		discovery->listener.join(discovery->listener.context, target);
		return;
	}
	candidate->tracker = thread_tracker_new(target, discovery->options.thread_names);
	look_at_threads(discovery, candidate);
}

static void try_attach(struct discovery *discovery, struct candidate *candidate)
{
	const int64_t now = discovery->now_ns;
	const struct file_id program = process_peek_program(candidate->pid);
	if (!file_id_equal(program, candidate->program)) {
		candidate->program = program;
		candidate->since_ns = candidate->attach_ns = now;
		candidate->is_refused = false;
	}
	const size_t limit = discovery->options.max_members;
	if (now < candidate->attach_ns || (limit > 0 && discovery->member_count >= limit))
		return;

	struct error err = {0};
	struct target *target = target_attach(candidate->pid, &discovery->options.attach, &err);
	const int64_t age = now - candidate->since_ns;
	if (target) {
		admit(discovery, candidate, target);
		return;
	}
	candidate->attach_ns = now + MIN(age / 4, MAX_RETRY_NS);
	const bool may_be_starting = err.code == EAGAIN && age < NS_PER_SECOND;
	if (err.code == EMFILE)
		error_append(&err, ". Each process takes four: raise the hard limit (ulimit -Hn)");
	const bool is_passed_over = err.code == ENOEXEC && !should_be_php(discovery, candidate);
	if (!is_passed_over && err.code != ESRCH && err.code != ECANCELED && !may_be_starting)
		refuse(discovery, candidate, &err);
}

// A forked worker has its parent's title at first.
static void look_at_member(struct discovery *discovery, struct candidate *candidate)
{
	const int64_t age = discovery->now_ns - candidate->since_ns;
	candidate->look_ns = age < YOUTH_NS && !candidate->is_kin
	                             ? discovery->now_ns + MAX(2 * age, MIN_LOOK_NS)
	                             : INT64_MAX;
	if (candidate->is_kin || matches(discovery, candidate->pid))
		return;
	discovery->listener.leave(discovery->listener.context, candidate->pid);
	discovery->member_count--;
	candidate->standing = STANDING_NEW;
	candidate->look_ns = 0;
}

// Orphans of a launched command become our children. The command itself is left to its launcher.
static void reap(const struct discovery *discovery, pid_t pid)
{
	if (discovery->options.is_root_our_child && pid != discovery->options.root)
		waitpid(pid, NULL, WNOHANG);
}

static void look(struct discovery *discovery, struct candidate *candidate)
{
	if (candidate->tracker) {
		look_at_threads(discovery, candidate);
		return;
	}
	if (candidate->standing == STANDING_MEMBER) {
		look_at_member(discovery, candidate);
		return;
	}
	const int64_t age = discovery->now_ns - candidate->since_ns;
	const bool is_match = matches(discovery, candidate->pid);
	struct process_stat stat = {0};
	const bool needs_stat =
		is_match || candidate->is_kin || discovery->options.follows_descendants;
	const bool is_alive = needs_stat && process_peek_stat(candidate->pid, &stat);
	if (stat.state == 'Z')
		reap(discovery, candidate->pid);
	if (candidate->started_ns && (!is_alive || stat.started_ns != candidate->started_ns))
		*candidate =
			(struct candidate){.pid = candidate->pid, .since_ns = candidate->since_ns};
	if (is_alive && discovery->options.follows_descendants && !candidate->is_kin)
		candidate->is_kin = has_chosen_ancestor(discovery, stat);

	if (is_alive && (is_match || candidate->is_kin) &&
	    (candidate->pid == discovery->options.root || process_is_leader(candidate->pid))) {
		candidate->standing = STANDING_CHOSEN;
		candidate->started_ns = stat.started_ns;
		candidate->look_ns = discovery->now_ns + MIN(age / 16, MAX_WAIT_NS);
		try_attach(discovery, candidate);
	} else {
		// A pid is handed out some time before its process can be seen.
		candidate->standing =
			age < YOUTH_NS && stat.state != 'Z' ? STANDING_NEW : STANDING_GONE;
		candidate->look_ns = discovery->now_ns + MAX(age, MIN_LOOK_NS);
	}
}

static void meet(struct discovery *discovery, pid_t pid, int64_t since_ns)
{
	if (pid == discovery->own_pid || find(discovery, pid))
		return;
	struct candidate candidate = {.pid = pid, .standing = STANDING_NEW, .since_ns = since_ns};
	look(discovery, &candidate);
	if (candidate.standing != STANDING_GONE)
		keep(discovery, &candidate);
}

static void meet_new(void *context, pid_t pid)
{
	meet(context, pid, ((struct discovery *)context)->now_ns);
}

static void meet_old(void *context, pid_t pid)
{
	meet(context, pid, ((struct discovery *)context)->now_ns - YOUTH_NS);
}

static bool watches_others(const struct discovery *discovery)
{
	return discovery->options.selector || discovery->options.follows_descendants;
}

void discovery_begin(struct discovery *discovery, const struct discovery_listener *listener)
{
	const struct discovery_options *options = &discovery->options;
	discovery->listener = *listener;
	discovery->now_ns = monotonic_ns();
	if (options->root) {
		struct candidate root = {
			.pid = options->root, .is_kin = true, .since_ns = discovery->now_ns};
		look(discovery, &root);
		if (root.standing > STANDING_NEW)
			keep(discovery, &root);
	}
	discovery->is_beginning = true;
	if (watches_others(discovery))
		pid_watch_sweep(&discovery->watch, INT64_MAX, meet_old, discovery);
	discovery->is_beginning = false;
}

void discovery_look_for_new(struct discovery *discovery, int64_t now_ns)
{
	if (now_ns - discovery->looked_ns < MIN_LOOK_NS)
		return;
	discovery->now_ns = discovery->looked_ns = now_ns;
	for (size_t i = 0; i < discovery->count; i++) {
		struct candidate *candidate = &discovery->candidates[i];
		if (candidate->standing != STANDING_GONE && candidate->look_ns <= now_ns)
			look(discovery, candidate);
	}
	size_t count = 0;
	for (size_t i = 0; i < discovery->count; i++)
		if (discovery->candidates[i].standing != STANDING_GONE)
			discovery->candidates[count++] = discovery->candidates[i];
	discovery->count = count;
	if (watches_others(discovery))
		pid_watch_list_new(&discovery->watch, meet_new, discovery);
}

void discovery_sweep(struct discovery *discovery, int64_t now_ns)
{
	const int64_t slice_ns = MIN(now_ns - discovery->swept_ns, YOUTH_NS) * SWEEP_PERCENT / 100;
	if (now_ns - discovery->swept_ns < MIN_LOOK_NS)
		return;
	discovery->now_ns = discovery->swept_ns = now_ns;
	if (discovery->options.selector)
		selector_refresh(discovery->options.selector, meet_old, discovery);
	if (watches_others(discovery))
		pid_watch_sweep(&discovery->watch, slice_ns, meet_old, discovery);
}

void discovery_release(struct discovery *discovery, const struct target *target,
                       const struct error *failure)
{
	const pid_t pid = target->process->pid;
	struct candidate *candidate =
		find(discovery, pid == discovery->options.root ? pid : target->pid);
	// A thread that failed stays on the thread tracker, so that it does not join again.
	if (!candidate->tracker)
		let_go(discovery, candidate);
	else if (!failure)
		thread_tracker_forget(candidate->tracker, pid);
	if (!failure) {
		candidate->since_ns = candidate->attach_ns = discovery->now_ns;
		return;
	}
	struct error named = *failure;
	error_prefix(&named, "pid %d", pid);
	refuse(discovery, candidate, &named);
	candidate->attach_ns = discovery->now_ns + MAX_RETRY_NS;
}

static bool is_awaited(const struct discovery *discovery, const struct candidate *candidate)
{
	const bool is_young = discovery->now_ns - candidate->since_ns < NS_PER_SECOND;
	if (discovery->options.follows_descendants)
		return is_young || candidate->pid == discovery->options.root ||
		       matches(discovery, candidate->pid);
	// One of a list may have been waiting for room.
	return (is_young || has_list(discovery)) && !candidate->is_refused;
}

bool discovery_is_exhausted(const struct discovery *discovery)
{
	if ((discovery->options.selector && !has_list(discovery)) || discovery->member_count > 0)
		return false;
	for (size_t i = 0; i < discovery->count; i++)
		if (discovery->candidates[i].standing == STANDING_CHOSEN &&
		    is_awaited(discovery, &discovery->candidates[i]))
			return false;
	return true;
}
