#include "libcommon/target/process_finder.h"

#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/sorted.h"
#include "libcommon/process/process.h"

#define MIN_LOOK_NS NS_PER_MS
// A new process has this long to take its title or run its program. After that it is the sweep's.
#define YOUTH_NS (200 * NS_PER_MS)
// How often one that is chosen, but not taken, is checked for an exec.
#define MAX_WAIT_NS (20 * NS_PER_MS)
#define MAX_RETRY_NS (2 * NS_PER_SECOND)

enum {
	SWEEP_PERCENT = 3,
	MAX_GENERATIONS = 64,
};

struct process_finder {
	struct finder_options options;
	struct finder_owner owner;
	struct pid_watch watch;
	pid_t own_pid;
	struct found_process *found; // by pid
	size_t count;
	size_t capacity;
	size_t taken_count;
	int64_t now_ns;
	int64_t looked_ns;
	int64_t swept_ns;
	bool is_beginning;
};

static size_t place_of(const struct process_finder *finder, pid_t pid)
{
	return SORTED_COUNT(i, finder->count, finder->found[i].pid < pid);
}

struct found_process *process_finder_get(const struct process_finder *finder, pid_t pid)
{
	struct found_process *process = &finder->found[place_of(finder, pid)];
	const bool is_there = process < finder->found + finder->count && process->pid == pid;
	return is_there && process->state != FOUND_GONE ? process : NULL;
}

static void keep(struct process_finder *finder, const struct found_process *process)
{
	const size_t place = place_of(finder, process->pid);
	if (place == finder->count || finder->found[place].pid != process->pid) {
		RESERVE(finder->found, finder->capacity, finder->count + 1);
		memmove(&finder->found[place + 1], &finder->found[place],
		        (finder->count++ - place) * sizeof(*process));
	}
	finder->found[place] = *process;
}

static bool has_chosen_ancestor(const struct process_finder *finder, struct process_stat stat)
{
	// Later on, a parent is always met before its child.
	for (int left = finder->is_beginning ? MAX_GENERATIONS : 1; left > 0; left--) {
		const struct found_process *parent = process_finder_get(finder, stat.parent);
		if (stat.parent == finder->own_pid)
			return finder->options.is_root_our_child;
		if (parent && parent->state >= FOUND_CHOSEN &&
		    parent->started_ns <= stat.started_ns)
			return true;
		if (left > 1 && !process_peek_stat(stat.parent, &stat))
			break;
	}
	return false;
}

static bool matches(const struct process_finder *finder, pid_t pid)
{
	struct selector *selector = finder->options.processes.selector;
	return selector && selector_matches(selector, pid);
}

void process_finder_give_back(struct process_finder *finder, struct found_process *process)
{
	finder->taken_count--;
	process->state = FOUND_CHOSEN;
	process->look_ns = 0;
	process->offer_ns = finder->now_ns + (process->is_refused ? MAX_RETRY_NS : 0);
	if (!process->is_refused)
		process->since_ns = finder->now_ns;
}

static void let_owner_check(struct process_finder *finder, struct found_process *process)
{
	const int64_t next_ns = finder->owner.check(finder->owner.context, process, finder->now_ns);
	process->look_ns = MIN(process->look_ns, next_ns);
	if (!next_ns)
		process_finder_give_back(finder, process);
}

static void offer(struct process_finder *finder, struct found_process *process)
{
	const int64_t now = finder->now_ns;
	const struct file_id program = process_peek_program(process->pid);
	if (!file_id_equal(program, process->program)) {
		process->program = program;
		process->since_ns = process->offer_ns = now;
		process->is_refused = false;
	}
	const size_t limit = finder->options.max_taken;
	if (now < process->offer_ns || (limit > 0 && finder->taken_count >= limit))
		return;

	process->offer_ns = now + MIN((now - process->since_ns) / 4, MAX_RETRY_NS);
	if (!finder->owner.offer(finder->owner.context, process, now))
		return;
	process->state = FOUND_TAKEN;
	process->is_settled = process->is_kin;
	finder->taken_count++;
	let_owner_check(finder, process);
}

static void look_at_taken(struct process_finder *finder, struct found_process *process)
{
	if (!process->is_settled && !matches(finder, process->pid)) {
		finder->owner.withdraw(finder->owner.context, process);
		finder->taken_count--;
		process->state = FOUND_NEW;
		process->look_ns = process->offer_ns = 0;
		return;
	}
	const int64_t age = finder->now_ns - process->since_ns;
	process->is_settled |= age >= YOUTH_NS;
	process->look_ns =
		process->is_settled ? INT64_MAX : finder->now_ns + MAX(2 * age, MIN_LOOK_NS);
	let_owner_check(finder, process);
}

static void look(struct process_finder *finder, struct found_process *process)
{
	if (process->state == FOUND_TAKEN) {
		look_at_taken(finder, process);
		return;
	}
	const struct process_choice *choice = &finder->options.processes;
	const int64_t age = finder->now_ns - process->since_ns;
	const bool is_match = matches(finder, process->pid);
	struct process_stat stat = {0};
	const bool needs_stat = is_match || process->is_kin || choice->follows_descendants;
	const bool is_alive = needs_stat && process_peek_stat(process->pid, &stat);
	// Orphans of a launched command become our children. It is itself left to its launcher.
	if (stat.state == 'Z' && finder->options.is_root_our_child && process->pid != choice->pid)
		waitpid(process->pid, NULL, WNOHANG);
	if (process->started_ns && (!is_alive || stat.started_ns != process->started_ns))
		*process =
			(struct found_process){.pid = process->pid, .since_ns = process->since_ns};
	if (is_alive && choice->follows_descendants && !process->is_kin)
		process->is_kin = has_chosen_ancestor(finder, stat);

	if (is_alive && (is_match || process->is_kin) &&
	    (process->pid == choice->pid || process_is_leader(process->pid))) {
		process->state = FOUND_CHOSEN;
		process->started_ns = stat.started_ns;
		process->look_ns = finder->now_ns + MIN(age / 16, MAX_WAIT_NS);
		offer(finder, process);
	} else {
		// A pid is handed out some time before its process can be seen.
		process->state = age < YOUTH_NS && stat.state != 'Z' ? FOUND_NEW : FOUND_GONE;
		process->look_ns = finder->now_ns + MAX(age, MIN_LOOK_NS);
	}
}

static void meet(struct process_finder *finder, pid_t pid, int64_t since_ns)
{
	if (pid == finder->own_pid || process_finder_get(finder, pid))
		return;
	struct found_process process = {.pid = pid, .state = FOUND_NEW, .since_ns = since_ns};
	look(finder, &process);
	if (process.state != FOUND_GONE)
		keep(finder, &process);
}

static void meet_new(void *context, pid_t pid)
{
	meet(context, pid, ((struct process_finder *)context)->now_ns);
}

static void meet_old(void *context, pid_t pid)
{
	meet(context, pid, ((struct process_finder *)context)->now_ns - YOUTH_NS);
}

static bool watches_others(const struct process_finder *finder)
{
	return finder->options.processes.selector || finder->options.processes.follows_descendants;
}

struct process_finder *process_finder_start(const struct finder_options *options,
                                            struct finder_owner owner)
{
	struct process_finder *finder = xcalloc(1, sizeof(*finder));
	*finder = (struct process_finder){
		.options = *options, .owner = owner, .own_pid = getpid(), .now_ns = monotonic_ns()};
	pid_watch_open(&finder->watch);
	RESERVE(finder->found, finder->capacity, 1);
	if (options->processes.pid) {
		struct found_process root = {
			.pid = options->processes.pid, .is_kin = true, .since_ns = finder->now_ns};
		look(finder, &root);
		if (root.state > FOUND_NEW)
			keep(finder, &root);
	}
	finder->is_beginning = true;
	if (watches_others(finder))
		pid_watch_sweep(&finder->watch, INT64_MAX, meet_old, finder);
	finder->is_beginning = false;
	return finder;
}

void process_finder_free(struct process_finder *finder, void (*forget)(void *attachment))
{
	for (size_t i = 0; forget && i < finder->count; i++)
		if (finder->found[i].attachment)
			forget(finder->found[i].attachment);
	pid_watch_close(&finder->watch);
	free(finder->found);
	free(finder);
}

void process_finder_look(struct process_finder *finder, int64_t now_ns)
{
	if (now_ns - finder->looked_ns < MIN_LOOK_NS)
		return;
	finder->now_ns = finder->looked_ns = now_ns;
	for (size_t i = 0; i < finder->count; i++)
		if (finder->found[i].state != FOUND_GONE && finder->found[i].look_ns <= now_ns)
			look(finder, &finder->found[i]);
	size_t count = 0;
	for (size_t i = 0; i < finder->count; i++)
		if (finder->found[i].state != FOUND_GONE)
			finder->found[count++] = finder->found[i];
	finder->count = count;
	if (watches_others(finder))
		pid_watch_list_new(&finder->watch, meet_new, finder);
}

void process_finder_sweep(struct process_finder *finder, int64_t now_ns)
{
	const int64_t slice_ns = MIN(now_ns - finder->swept_ns, YOUTH_NS) * SWEEP_PERCENT / 100;
	if (now_ns - finder->swept_ns < MIN_LOOK_NS)
		return;
	finder->now_ns = finder->swept_ns = now_ns;
	if (finder->options.processes.selector)
		selector_refresh(finder->options.processes.selector, meet_old, finder);
	if (watches_others(finder))
		pid_watch_sweep(&finder->watch, slice_ns, meet_old, finder);
}

static bool is_awaited(const struct process_finder *finder, const struct found_process *process)
{
	const struct process_choice *choice = &finder->options.processes;
	const bool is_young = finder->now_ns - process->since_ns < NS_PER_SECOND;
	if (choice->follows_descendants)
		return is_young || process->pid == choice->pid || matches(finder, process->pid);
	// One of a list may have been waiting for room.
	return (is_young || choice->selector) && !process->is_refused;
}

bool process_finder_is_exhausted(const struct process_finder *finder)
{
	const struct selector *selector = finder->options.processes.selector;
	if ((selector && !selector_is_list(selector)) || finder->taken_count > 0)
		return false;
	for (size_t i = 0; i < finder->count; i++)
		if (finder->found[i].state == FOUND_CHOSEN && is_awaited(finder, &finder->found[i]))
			return false;
	return true;
}
