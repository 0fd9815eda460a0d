#include "libcommon/target/target.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/process/refusal.h"
#include "libcommon/space/live.h"
#include "libcommon/target/spawned_child.h"
#include "libcommon/target/thread_choice.h"
#include "libcommon/zend/self_check.h"

#define YOUTH_NS NS_PER_SECOND
#define MIN_POLL_NS (NS_PER_MS / 2)
#define MAX_POLL_NS (20 * NS_PER_MS)

enum {
	THREADED_TRIES = 4,
};

// A forked worker has everything where its siblings have it.
static bool is_like_recent(struct target *target, const struct attach_memory *memory,
                           struct file_id program)
{
	for (size_t i = 0; i < MIN(memory->count, ARRAY_LENGTH(memory->recent)); i++) {
		struct interpreter php = memory->recent[i].php;
		php.space = target->space;
		if (file_id_equal(memory->recent[i].program, program) && !self_check(&php)) {
			target->php = php;
			return true;
		}
	}
	return false;
}

static bool choose_thread(struct target *target, const struct attach_options *options, pid_t *tid,
                          struct error *err)
{
	const pid_t named = target->process->pid;
	const struct thread_wish wish = {
		.tid = named != target->pid ? named : options->thread,
		.executor_globals = options->hints.executor_globals,
		.any_will_do = options->any_thread_will_do,
	};
	target->stands_for_all = wish.any_will_do && !wish.tid && !wish.executor_globals;
	if (target->php.is_thread_safe)
		return thread_choose(&target->php, target->pid, wish, tid, err);
	target->stands_for_all = false;
	return true;
}

static bool follow_thread(struct target *target, pid_t tid, struct error *err)
{
	if (tid == target->process->pid)
		return true;
	struct process *thread = process_open(tid, err);
	if (!thread)
		return error_set_code(err, EAGAIN, "its thread %d has ended", tid);
	process_close(target->process);
	target->process = thread;
	return true;
}

static bool find_php(struct target *target, const struct attach_options *options, struct error *err)
{
	struct attach_memory *memory = options->memory;
	struct interpreter_hints hints = options->hints;
	struct file_id program = {0};
	if (memory) {
		hints.symbols = &memory->symbols;
		program = process_peek_program(target->process->pid);
		if (is_like_recent(target, memory, program))
			return true;
	}
	pid_t tid = options->thread ? options->thread : target->process->pid;
	if (!interpreter_locate(target->space, &hints, &target->php, err) ||
	    !choose_thread(target, options, &tid, err) ||
	    (!options->address_only && !interpreter_identify(&target->php, &hints, err)))
		return false;
	if (!target->php.is_thread_safe && tid != target->process->pid)
		return error_set(err, "its PHP is not thread-safe, so --tid does not apply");
	if (!follow_thread(target, tid, err))
		return false;
	if (memory && program.inode && !target->php.is_thread_safe) {
		const size_t place = memory->count++ % ARRAY_LENGTH(memory->recent);
		memory->recent[place].program = program;
		memory->recent[place].php = target->php;
	}
	return true;
}

// Threads that start or end meanwhile can spoil a search at any step.
static bool find_php_among_threads(struct target *target, const struct attach_options *options,
                                   struct error *err)
{
	for (int tries = 1; !find_php(target, options, err); tries++)
		if (!target->php.is_thread_safe || target->space->failure || err->code == EEXIST ||
		    tries == THREADED_TRIES)
			return false;
	return true;
}

static bool try_attach(struct target *target, const struct attach_options *options,
                       struct error *err)
{
	// Nothing is mapped at 0, but the kernel checks permission before it looks.
	struct space *space = target->space;
	space->failure = 0;
	space_read_pointer(space, 0);

	if (!space->failure && find_php_among_threads(target, options, err)) {
		if (!target->php.layout || !is_spawned_child(&target->php, target->pid))
			return true;
		target->php = (struct interpreter){0};
		return error_set_code(
			err, ENOEXEC,
			"not a PHP process: PHP has forked it to run another program");
	}
	if (space->failure == ESRCH)
		return error_set_code(err, ENOEXEC, "not a PHP process: it is part of the kernel");
	if (space->failure)
		return refusal_explain(target->process, ACCESS_READ, space->failure, err);
	return false;
}

static int64_t end_of_youth(const struct target *target, enum attach_patience patience)
{
	struct process_stat stat;
	int64_t age = 0;
	if ((patience == ATTACH_WAIT_IF_YOUNG || patience == ATTACH_DO_NOT_WAIT) &&
	    process_read_stat(target->process, &stat))
		age = MAX(clock_ns(CLOCK_BOOTTIME) - stat.started_ns, 0);
	return monotonic_ns() + YOUTH_NS - age;
}

static int64_t patience_deadline(const struct target *target, enum attach_patience patience)
{
	if (patience == ATTACH_WAIT_FOR_EVER)
		return INT64_MAX;
	return patience == ATTACH_DO_NOT_WAIT ? 0 : end_of_youth(target, patience);
}

// `seen` is the last failure while the process was alive. Its code is 0 if there was none.
static bool explain_end(const struct target *target, const struct error *seen, struct error *err)
{
	if (target->php.executor_globals)
		return error_set_code(err, ECANCELED, "it ended before it could be sampled");
	if (!seen->code)
		return error_set_code(err, ESRCH, "no such process: it has ended");
	*err = *seen;
	return false;
}

static bool attach_patiently(struct target *target, const struct attach_options *options,
                             struct error *err)
{
	const int64_t began = monotonic_ns();
	const int64_t deadline = patience_deadline(target, options->patience);
	struct error seen = {0};

	while (!try_attach(target, options, err)) {
		if (!process_is_alive(target->process))
			return explain_end(target, &seen, err);
		// A process on its way out loses its memory first, and then looks like the
		// kernel's.
		if (target->space->failure != ESRCH)
			seen = *err;

		const int64_t now = monotonic_ns();
		if ((err->code != ENOEXEC && err->code != EAGAIN) || now >= deadline)
			return false;
		const int64_t interval = MAX((now - began) / 16, MIN_POLL_NS);
		sleep_until(now + MIN(interval, MAX_POLL_NS));
		if (options->cancel && *options->cancel)
			return error_set_code(err, ECANCELED, "stopped before PHP had started");
	}
	return true;
}

struct target *target_attach(pid_t pid, const struct attach_options *options, struct error *err)
{
	struct target *target = xcalloc(1, sizeof(*target));
	struct process_status status;
	const bool is_thread = !process_is_leader(pid) && process_peek_status(pid, &status);
	target->pid = is_thread ? status.leader : pid;
	target->space = live_space_open(target->pid);
	target->process = process_open(pid, err);
	if (target->process && attach_patiently(target, options, err)) {
		target->grown_ns = end_of_youth(target, options->patience);
		return target;
	}

	error_prefix(err, "pid %d", pid);
	target_free(target);
	return NULL;
}

struct target *target_of_thread(const struct target *sibling, pid_t tid, remote_addr record)
{
	struct error ignored;
	struct target *target = xcalloc(1, sizeof(*target));
	*target = (struct target){
		.pid = sibling->pid,
		.process = process_open(tid, &ignored),
		.space = live_space_open(sibling->pid),
		.php = sibling->php,
		.grown_ns = sibling->grown_ns,
	};
	target->php.space = target->space;
	if (target->process && threads_enter(&target->php, record) &&
	    self_check_globals(&target->php))
		return target;
	target_free(target);
	return NULL;
}

struct target *target_clone(const struct target *target, struct error *err)
{
	struct target *clone = xcalloc(1, sizeof(*clone));
	*clone = *target;
	clone->scoreboard = 0;
	clone->worker = NULL;
	clone->server = NULL;
	clone->process = process_open(target->process->pid, err);
	clone->space = clone->php.space = live_space_open(target->pid);
	// If the first handle still works, the pid has not passed to another process.
	if (!process_is_alive(target->process))
		error_set_code(err, ESRCH, "it has ended");
	else if (clone->process)
		return clone;
	target_free(clone);
	return NULL;
}

bool target_has_company(const struct target *target)
{
	AUTO(php_threads_free) struct php_threads threads = {0};
	return target->stands_for_all && threads_list(&target->php, &threads) &&
	       (threads.count > 1 || threads.items[0].record != target->php.tsrm.record);
}

void target_free(struct target *target)
{
	if (target->process)
		process_close(target->process);
	space_close(target->space);
	free(target);
}
