#include "libcommon/target/discovery.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/target/thread_tracker.h"

enum {
	MAX_CAUSES = 8,
};

enum lone_state {
	LONE_NONE,
	LONE_JOINED,
	LONE_REPLACED,
	LONE_HAS_COMPANY,
	LONE_ENDED,
	LONE_FAILED,
};

struct discovery {
	struct discovery_options options;
	struct target_listener listener;
	struct attach_memory memory;
	struct process_finder *finder; // its attachments are thread trackers
	bool is_beginning;
	int causes[MAX_CAUSES]; // of the refusals that were told
	size_t cause_count;

	// Until there is a finder, which a lone target's ticks need not pay for.
	enum lone_state lone;
	pid_t lone_pid;
	struct error lone_failure;
};

static void refuse(struct discovery *discovery, struct found_process *process,
                   const struct error *cause)
{
	if (process->is_refused)
		return;
	process->is_refused = true;
	size_t known = 0;
	while (known < discovery->cause_count && discovery->causes[known] != cause->code)
		known++;
	const bool is_new = known == discovery->cause_count && known < MAX_CAUSES;
	if (is_new)
		discovery->causes[discovery->cause_count++] = cause->code;
	discovery->listener.refusal(discovery->listener.context, is_new ? cause : NULL);
}

// One that the user has named must be PHP, or become it soon, unless it is only the head of a
// family.
static bool should_be_php(const struct discovery *discovery, const struct found_process *process,
                          int64_t age)
{
	const struct process_choice *choice = &discovery->options.finder.processes;
	if (discovery->is_beginning)
		age = clock_ns(CLOCK_BOOTTIME) - process->started_ns;
	return choice->selector && selector_is_list(choice->selector) &&
	       !choice->follows_descendants && age >= NS_PER_SECOND;
}

static bool try_attach(void *context, struct found_process *process, int64_t now_ns)
{
	struct discovery *discovery = context;
	struct error err = {0};
	struct target *target = target_attach(process->pid, &discovery->options.attach, &err);
	if (target && target->stands_for_all)
		process->attachment = thread_tracker_new(target, discovery->options.thread_names,
		                                         &discovery->listener);
	else if (target)
		discovery->listener.join(discovery->listener.context, target);
	if (target)
		return true;

	const int64_t age = now_ns - process->since_ns;
	const bool may_be_starting = err.code == EAGAIN && age < NS_PER_SECOND;
	if (err.code == EMFILE)
		error_append(&err, ". Each process takes four: raise the hard limit (ulimit -Hn)");
	const bool is_passed_over = err.code == ENOEXEC && !should_be_php(discovery, process, age);
	if (!is_passed_over && err.code != ESRCH && err.code != ECANCELED && !may_be_starting)
		refuse(discovery, process, &err);
	return false;
}

static void free_tracker(void *tracker)
{
	thread_tracker_free(tracker);
}

static void withdraw(void *context, struct found_process *process)
{
	const struct target_listener *listener = &((struct discovery *)context)->listener;
	if (!process->attachment) {
		listener->leave(listener->context, process->pid);
		return;
	}
	thread_tracker_dismiss(process->attachment);
	thread_tracker_free(process->attachment);
	process->attachment = NULL;
}

static int64_t check_threads(void *context, struct found_process *process, int64_t now_ns)
{
	const int64_t next_ns = process->attachment
	                                ? thread_tracker_update(process->attachment, now_ns)
	                                : INT64_MAX;
	if (!next_ns)
		withdraw(context, process);
	return next_ns;
}

static void start_finder(struct discovery *discovery)
{
	process_raise_file_limit();
	discovery->lone = LONE_NONE;
	discovery->options.attach.patience = ATTACH_DO_NOT_WAIT;
	discovery->options.attach.memory = &discovery->memory;
	discovery->is_beginning = true;
	discovery->finder = process_finder_start(
		&discovery->options.finder,
		(struct finder_owner){try_attach, check_threads, withdraw, discovery});
	discovery->is_beginning = false;
}

static void join_alone(struct discovery *discovery, struct target *target)
{
	discovery->lone = LONE_JOINED;
	discovery->lone_pid = target->pid;
	target->is_lone = true;
	discovery->listener.join(discovery->listener.context, target);
}

// After an exec, everything is at another address, and may be another PHP or none.
static void attach_again(struct discovery *discovery)
{
	struct attach_options attach = discovery->options.attach;
	attach.patience = ATTACH_WAIT_A_SECOND;
	attach.thread = 0;
	attach.hints.executor_globals = attach.hints.sapi_globals = 0;
	struct target *target =
		target_attach(discovery->lone_pid, &attach, &discovery->lone_failure);
	if (target) {
		join_alone(discovery, target);
		return;
	}
	const int code = discovery->lone_failure.code;
	if (code == ENOEXEC)
		discovery->options.warn("the target has become a program that is not PHP");
	discovery->lone =
		code == ENOEXEC || code == ESRCH || code == ECANCELED ? LONE_ENDED : LONE_FAILED;
}

struct discovery *discovery_start(const struct discovery_options *options,
                                  struct target_listener listener)
{
	struct discovery *discovery = xcalloc(1, sizeof(*discovery));
	discovery->options = *options;
	discovery->listener = listener;
	struct target *root = options->root ? *options->root : NULL;
	if (root && !target_has_company(root) && !(root->stands_for_all && options->thread_names)) {
		*options->root = NULL;
		join_alone(discovery, root);
	} else {
		start_finder(discovery);
	}
	return discovery;
}

bool discovery_finish(struct discovery *discovery, struct error *err)
{
	const bool has_failed = discovery->lone == LONE_FAILED;
	if (has_failed)
		*err = discovery->lone_failure;
	if (discovery->finder)
		process_finder_free(discovery->finder, free_tracker);
	symbol_cache_free(&discovery->memory.symbols);
	free(discovery);
	return !has_failed;
}

void discovery_look_for_new(struct discovery *discovery, int64_t now_ns)
{
	if (discovery->finder)
		process_finder_look(discovery->finder, now_ns);
}

void discovery_sweep(struct discovery *discovery, int64_t now_ns)
{
	if (discovery->finder)
		process_finder_sweep(discovery->finder, now_ns);
	else if (discovery->lone == LONE_REPLACED)
		attach_again(discovery);
	else if (discovery->lone == LONE_HAS_COMPANY)
		start_finder(discovery);
}

void discovery_release(struct discovery *discovery, const struct target *target,
                       struct target_loss loss)
{
	const pid_t tid = target->process->pid;
	struct error named = loss.failure ? *loss.failure : (struct error){0};
	error_prefix(&named, "pid %d", tid);
	if (!discovery->finder) {
		discovery->lone = loss.has_company   ? LONE_HAS_COMPANY
		                  : loss.failure     ? LONE_FAILED
		                  : loss.is_replaced ? LONE_REPLACED
		                                     : LONE_ENDED;
		discovery->lone_failure = named;
		return;
	}
	const bool is_root = tid == discovery->options.finder.processes.pid;
	struct found_process *process =
		process_finder_get(discovery->finder, is_root ? tid : target->pid);
	if (loss.failure)
		refuse(discovery, process, &named);
	// A thread that failed stays with its tracker, so that it does not join again.
	if (!process->attachment)
		process_finder_give_back(discovery->finder, process);
	else if (!loss.failure)
		thread_tracker_forget(process->attachment, tid);
}

bool discovery_is_exhausted(const struct discovery *discovery)
{
	return discovery->finder ? process_finder_is_exhausted(discovery->finder)
	                         : discovery->lone >= LONE_ENDED;
}
