#include "libcommon/sampler/target.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/process/refusal.h"
#include "libcommon/space/live.h"

#define YOUTH_NS NS_PER_SECOND
#define MIN_POLL_NS (NS_PER_MS / 2)
#define MAX_POLL_NS (20 * NS_PER_MS)

static bool try_attach(struct target *target, const struct attach_options *options,
                       struct error *err)
{
	// Nothing is mapped at 0, but the kernel checks permission before it looks.
	struct space *space = target->space;
	space->failure = 0;
	space_read_pointer(space, 0);

	if (!space->failure && interpreter_locate(space, &options->hints, &target->php, err) &&
	    (options->address_only || interpreter_identify(&target->php, &options->hints, err)))
		return true;
	if (space->failure == ESRCH)
		return error_set_code(err, ENOEXEC, "not a PHP process: it is part of the kernel");
	if (space->failure)
		return refusal_explain(target->process, ACCESS_READ, space->failure, err);
	return false;
}

static int64_t patience_deadline(const struct target *target, enum attach_patience patience)
{
	if (patience == ATTACH_WAIT_FOR_EVER)
		return INT64_MAX;
	struct process_stat stat;
	int64_t age = 0;
	if (patience == ATTACH_WAIT_IF_YOUNG && process_read_stat(target->process, &stat))
		age = MAX(clock_ns(CLOCK_BOOTTIME) - stat.started_ns, 0);
	return monotonic_ns() + YOUTH_NS - age;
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
	target->space = live_space_open(pid);
	target->process = process_open(pid, err);
	if (target->process && attach_patiently(target, options, err))
		return target;

	error_prefix(err, "pid %d", pid);
	target_free(target);
	return NULL;
}

void target_free(struct target *target)
{
	if (target->process)
		process_close(target->process);
	space_close(target->space);
	free(target);
}
