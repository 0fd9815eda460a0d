#include "libcommon/sampler/sampling.h"

#include <inttypes.h>

#include "libcommon/base/clock.h"
#include "libcommon/sampler/scheduling.h"

#define LATE_NS (250 * NS_PER_US)

enum {
	MAX_FRAME_TABLE_BYTES = 1024 * 1024,
	// So many lost samples of one target are worth a warning, if they are also this share.
	MANY_LOSSES = 50,
	MANY_LOSSES_PERCENT = 20,
};

bool sampling_begin(struct sampling *run, struct error *err)
{
	run->queue = sample_queue_start(run->sink, err);
	if (!run->queue)
		return false;
	run->allowed_cpus = scheduling_allowed();
	scheduling_make_prompt();

	const int64_t now = monotonic_ns();
	// One sink may serve two runs, and must not take the frames of one for the other's.
	run->frames.generation = (uint64_t)now;
	run->end_ns = run->options->duration_ns ? now + run->options->duration_ns : INT64_MAX;
	ticker_start(&run->ticker, run->options->period_ns, now);
	return true;
}

bool sampling_has_enough(const struct sampling *run)
{
	const uint64_t limit = run->options->sample_limit;
	const uint64_t kept = run->sink->kept_count ? *run->sink->kept_count : run->counts->taken;
	return limit > 0 && kept + run->counted_idle >= limit;
}

bool sampling_is_over(const struct sampling *run)
{
	const volatile sig_atomic_t *cancel = run->options->attach.cancel;
	return (cancel && *cancel) || sample_queue_has_failed(run->queue) ||
	       sampling_has_enough(run);
}

static void send_sample(struct sampling *run, const struct target *target,
                        const struct stack_read *capture, int busy_cpu)
{
	const struct sampler_options *options = run->options;
	const struct annotation_list *notes = capture->notes;
	const struct sample sample = {
		.stack = capture->stack,
		.generation = run->frames.generation,
		.count = 1,
		.value = (uint32_t)((options->period_ns + NS_PER_US / 2) / NS_PER_US),
		.unit = options->by_cpu_time ? UNIT_CPU_US : UNIT_WALL_US,
		.has_pid = options->with_pid,
		.pid = (uint64_t)target->pid,
		.has_tid = target->php.is_thread_safe,
		.tid = (uint64_t)target->process->pid,
		.has_time = options->with_time,
		.time_us = options->with_time ? clock_ns(CLOCK_REALTIME) / NS_PER_US : 0,
		.has_memory = capture->has_memory,
		.memory = capture->memory,
		.request = capture->request,
		.annotations = notes ? notes->items : NULL,
		.annotation_count = notes ? notes->count : 0,
	};
	if (sample.stack->depth > 0)
		sample_queue_send(run->queue, &sample, busy_cpu);
}

void sampling_record(struct sampling *run, const struct target *target, enum read_result result,
                     const struct stack_read *capture, int64_t woke_ns, int busy_cpu)
{
	struct sampler_counts *counts = run->counts;
	if (sampling_has_enough(run))
		return;
	if (result != READ_TAKEN) {
		counts->idle += result == READ_IDLE;
		if (result == READ_LOST)
			__atomic_fetch_add(&counts->lost, 1, __ATOMIC_RELAXED);
		run->counted_idle += result == READ_IDLE && run->options->idle_ticks_count &&
		                     !run->options->by_cpu_time && woke_ns >= target->grown_ns;
		return;
	}

	if (capture->is_barred && counts->barred++ == 0)
		run->options->warn(
			"the target is on a CPU that this process may not use, so it is read as it runs. "
			"Stacks are checked, but self time can be far off; --engine=pause is exact");
	counts->taken++;
	counts->unguarded += !capture->is_guarded;
	counts->trimmed += capture->is_trimmed;
	counts->partial += capture->is_partial;
	counts->late += woke_ns - run->ticker.due_ns > LATE_NS;
	send_sample(run, target, capture, busy_cpu);
}

bool sampling_is_hopeless(const struct target *target, struct target_counts counts,
                          struct error *err)
{
	if (counts.lost < MANY_LOSSES || counts.taken > 0)
		return false;
	error_set(err,
	          "none of its stacks makes sense with the layout of PHP %u.%u. "
	          "It may be a debug or patched build",
	          target->php.layout->major, target->php.layout->minor);
	return true;
}

static void warn_of_gap(const struct sampling *run, const struct target *target, struct error *gap)
{
	error_prefix(gap, "pid %d", target->process->pid);
	if (run->options->warn_of_gap)
		run->options->warn_of_gap(gap->message);
}

static void warn_of_losses(struct sampling *run, const struct target *target,
                           struct target_counts counts)
{
	struct error gap = {0};
	if (!sampling_is_hopeless(target, counts, &gap))
		error_set(
			&gap,
			"%" PRIu64 " of its %" PRIu64
			" stacks so far made no sense, so the profile "
			"lacks what it was running then. Try -S, and suspect an extension that switches stacks",
			counts.lost, counts.lost + counts.taken);
	warn_of_gap(run, target, &gap);
	run->has_warned_of_losses = true;
}

void sampling_check_target(struct sampling *run, const struct engine *engine,
                           enum read_result result, struct target_counts *counts)
{
	counts->taken += result == READ_TAKEN;
	counts->lost += result == READ_LOST;
	if (!run->has_warned_of_losses && counts->lost >= MANY_LOSSES &&
	    counts->lost * 100 >= (counts->lost + counts->taken) * MANY_LOSSES_PERCENT)
		warn_of_losses(run, engine->target, *counts);

	if (run->has_warned_of_memory || result != READ_TAKEN || !engine->extras ||
	    !extras_memory_failure(engine->extras))
		return;
	struct error gap = *extras_memory_failure(engine->extras);
	error_prefix(&gap, "its memory usage cannot be read");
	warn_of_gap(run, engine->target, &gap);
	run->has_warned_of_memory = true;
}

void sampling_bound_frames(struct sampling *run, size_t extra_bytes)
{
	if (frame_table_bytes(&run->frames) <= MAX_FRAME_TABLE_BYTES + extra_bytes)
		return;
	sample_queue_drain(run->queue);
	frame_table_reset(&run->frames);
}

bool sampling_end(struct sampling *run, struct error *err)
{
	// What follows must not displace a target, nor starve a thread that it waits for.
	scheduling_relax(&run->allowed_cpus);
	const bool delivered = sample_queue_finish(run->queue, err);
	frame_table_free(&run->frames);
	return delivered;
}
