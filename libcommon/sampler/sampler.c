#include "libcommon/sampler/sampler.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/sampler/ticker.h"
#include "libcommon/zend/self_check.h"

// A long period is slept in pieces, to notice the target's end before its pid can be reused.
#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
#define LATE_NS (250 * NS_PER_US)

enum {
	// Code that is generated for ever must not fill our memory.
	MAX_FRAME_TABLE_BYTES = 1024 * 1024,
	// So many lost samples with none taken are not bad luck.
	HOPELESS_LOSSES = 50,
	// A target that waits for a CPU this much of the time is sharing one.
	SHARED_PERCENT = 15,
};

enum step {
	STEP_GO_ON,
	STEP_DONE,
	STEP_FAILED,
};

struct sampler {
	const struct sampler_options *options;
	struct sampler_counts *counts;
	struct courier *courier;
	struct engine engine;
	struct frame_table frames;
	struct ticker ticker;
	int64_t end_ns;
	int64_t checked_ns;
	int64_t queued_ns;     // the target's, at the last check
	int64_t recognised_ns; // when it was last known to be the PHP that we attached to
};

static bool is_cancelled(const struct sampler *sampler)
{
	const volatile sig_atomic_t *cancel = sampler->options->attach.cancel;
	return (cancel && *cancel) || courier_has_failed(sampler->courier);
}

// Returns false if it has ended.
static bool check_target(struct sampler *sampler, int64_t now)
{
	const struct process *process = sampler->engine.target->process;
	const int64_t queued_ns = process_read_times(process).queued_ns;
	sampler->ticker.is_cpu_shared = (queued_ns - sampler->queued_ns) * 100 >
	                                (now - sampler->checked_ns) * SHARED_PERCENT;
	sampler->queued_ns = queued_ns;
	sampler->checked_ns = now;
	return now - sampler->engine.guarded_ns < CHECK_INTERVAL_NS || process_is_alive(process);
}

// Returns the time of waking, or -1 if the run is over.
static int64_t wait_for_tick(struct sampler *sampler, int64_t now)
{
	const int64_t due = sampler->ticker.due_ns;
	while (!is_cancelled(sampler)) {
		if (now - sampler->checked_ns >= CHECK_INTERVAL_NS && !check_target(sampler, now))
			break;
		if (now >= due && due < sampler->end_ns)
			return now;
		if (now >= sampler->end_ns)
			break;
		const int64_t until = MIN(due, sampler->end_ns);
		sleep_until(MIN(until, now + CHECK_INTERVAL_NS));
		now = monotonic_ns();
	}
	return -1;
}

static void send_sample(struct sampler *sampler, const struct stack *stack)
{
	const struct sampler_options *options = sampler->options;
	const struct sample sample = {
		.stack = stack,
		.generation = sampler->frames.generation,
		.count = 1,
		.period_us = (uint32_t)((options->period_ns + NS_PER_US / 2) / NS_PER_US),
		.has_pid = options->with_pid,
		.pid = (uint64_t)sampler->engine.target->process->pid,
		.has_time = options->with_time,
		.time_us = options->with_time ? clock_ns(CLOCK_REALTIME) / NS_PER_US : 0,
	};
	if (stack->depth > 0)
		courier_send(sampler->courier, &sample, sampler->engine.cpu);
}

static enum step record(struct sampler *sampler, const struct capture *capture, int64_t woke_ns)
{
	struct sampler_counts *counts = sampler->counts;
	if (capture->is_barred && counts->barred++ == 0)
		sampler->options->warn(
			"the target is on a CPU that this process may not use, so it is read as it runs. "
			"Stacks are checked, but self time can be far off; --engine=pause is exact");
	counts->taken++;
	counts->unguarded += !capture->is_guarded;
	counts->trimmed += capture->is_trimmed;
	counts->late += woke_ns - sampler->ticker.due_ns > LATE_NS;
	send_sample(sampler, capture->stack);
	return counts->taken == sampler->options->sample_limit ? STEP_DONE : STEP_GO_ON;
}

static void use_target(struct sampler *sampler, struct target *target)
{
	sampler->engine.target = target;
	sampler->engine.reader =
		stack_reader_new(&target->php, &sampler->frames, sampler->options->max_depth);
}

// After an exec, everything is at another address, and may be another PHP or none.
static enum step attach_again(struct sampler *sampler, struct error *err)
{
	struct attach_options options = sampler->options->attach;
	options.patience = ATTACH_WAIT_A_SECOND;
	options.hints.executor_globals = 0;
	struct target *target = target_attach(sampler->engine.target->process->pid, &options, err);
	if (!target) {
		if (err->code == ENOEXEC)
			sampler->options->warn("the target has become a program that is not PHP");
		const bool is_over =
			err->code == ENOEXEC || err->code == ESRCH || err->code == ECANCELED;
		return is_over ? STEP_DONE : STEP_FAILED;
	}
	stack_reader_free(sampler->engine.reader);
	target_free(sampler->engine.target);
	use_target(sampler, target);
	// No tick was wanted while there was no PHP to read.
	ticker_start(&sampler->ticker, sampler->options->period_ns, monotonic_ns());
	return STEP_GO_ON;
}

// Without address randomisation, a new program has memory where the old one's globals were. It
// then looks idle or torn for ever, so a run of such ticks is looked into.
static bool is_replaced_in_place(struct sampler *sampler, enum capture_result result, int64_t now)
{
	const bool gave_nothing = result == CAPTURE_IDLE || result == CAPTURE_LOST;
	if (gave_nothing && now - sampler->recognised_ns < CHECK_INTERVAL_NS)
		return false;
	sampler->recognised_ns = now;
	return gave_nothing && !self_check_globals(&sampler->engine.target->php);
}

static enum step serve_tick(struct sampler *sampler, int64_t woke_ns, int64_t *read_ns,
                            struct error *err)
{
	struct sampler_counts *counts = sampler->counts;
	const pid_t pid = sampler->engine.target->process->pid;
	struct capture capture;
	enum capture_result result = engine_capture(&sampler->engine, &capture, err);
	if (is_replaced_in_place(sampler, result, woke_ns))
		result = CAPTURE_REPLACED;
	*read_ns = monotonic_ns() - woke_ns;

	switch (result) {
	case CAPTURE_TAKEN:
		return record(sampler, &capture, woke_ns);
	case CAPTURE_IDLE:
		counts->idle++;
		return STEP_GO_ON;
	case CAPTURE_LOST:
		if (++counts->lost < HOPELESS_LOSSES || counts->taken > 0)
			return STEP_GO_ON;
		error_set(err,
		          "none of its stacks makes sense with the layout of PHP %u.%u. "
		          "It may be a debug or patched build",
		          sampler->engine.target->php.layout->major,
		          sampler->engine.target->php.layout->minor);
		break;
	case CAPTURE_ENDED:
		return STEP_DONE;
	case CAPTURE_REPLACED:
		counts->idle++;
		return attach_again(sampler, err);
	case CAPTURE_FAILED:
		break;
	}
	error_prefix(err, "pid %d", pid);
	return STEP_FAILED;
}

static bool run_ticks(struct sampler *sampler, struct error *err)
{
	const struct sampler_options *options = sampler->options;
	int64_t now = monotonic_ns();
	sampler->checked_ns = sampler->recognised_ns = now;
	sampler->queued_ns = process_read_times(sampler->engine.target->process).queued_ns;
	sampler->end_ns = options->duration_ns ? now + options->duration_ns : INT64_MAX;
	ticker_start(&sampler->ticker, options->period_ns, now);

	while ((now = wait_for_tick(sampler, now)) >= 0) {
		int64_t read_ns;
		const enum step step = serve_tick(sampler, now, &read_ns, err);
		if (step != STEP_GO_ON)
			return step == STEP_DONE;
		if (frame_table_bytes(&sampler->frames) > MAX_FRAME_TABLE_BYTES) {
			courier_drain(sampler->courier);
			frame_table_reset(&sampler->frames);
		}
		now = monotonic_ns();
		sampler->counts->missed +=
			ticker_advance(&sampler->ticker, read_ns, now, sampler->end_ns);
	}
	return true;
}

bool sampler_run(struct target **target, const struct sampler_options *options,
                 const struct sample_sink *sink, struct sampler_counts *counts, struct error *err)
{
	struct sampler sampler = {
		.options = options,
		.counts = counts,
		.courier = courier_start(sink, err),
		.engine = {.kind = options->engine, .cpu = -1},
	};
	if (!sampler.courier)
		return false;
	use_target(&sampler, *target);

	const cpu_set_t allowed = scheduling_allowed();
	scheduling_make_prompt();
	const bool sampled = run_ticks(&sampler, err);
	// What follows must not displace the target, nor starve a thread that it waits for.
	scheduling_relax(&allowed);

	const bool delivered = courier_finish(sampler.courier, err);
	*target = sampler.engine.target;
	stack_reader_free(sampler.engine.reader);
	frame_table_free(&sampler.frames);
	return sampled && delivered;
}
