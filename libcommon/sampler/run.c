#include "libcommon/sampler/run.h"

#include "libcommon/base/clock.h"
#include "libcommon/sampler/scheduling.h"

#define LATE_NS (250 * NS_PER_US)

enum {
	MAX_FRAME_TABLE_BYTES = 1024 * 1024,
};

bool run_begin(struct run *run, struct error *err)
{
	run->courier = courier_start(run->sink, err);
	if (!run->courier)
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

bool run_has_enough(const struct run *run)
{
	const uint64_t limit = run->options->sample_limit;
	const uint64_t kept = run->sink->kept_count ? *run->sink->kept_count : run->counts->taken;
	return limit > 0 && kept + run->counted_idle >= limit;
}

bool run_is_over(const struct run *run)
{
	const volatile sig_atomic_t *cancel = run->options->attach.cancel;
	return (cancel && *cancel) || courier_has_failed(run->courier) || run_has_enough(run);
}

static const struct annotation_list *with_thread(struct run *run, const struct target *target,
                                                 const struct annotation_list *notes)
{
	run->notes.count = run->tid_text.len = 0;
	for (size_t i = 0; notes && i < notes->count; i++)
		annotation_list_add(&run->notes, notes->items[i]);
	buffer_add_int(&run->tid_text, target->process->pid);
	annotation_list_add(&run->notes, (struct annotation){.key = STR("tid"),
	                                                     .value = buffer_str(&run->tid_text)});
	return &run->notes;
}

static void send_sample(struct run *run, const struct target *target, const struct capture *capture,
                        int busy_cpu)
{
	const struct sampler_options *options = run->options;
	const struct annotation_list *notes = target->php.is_thread_safe
	                                              ? with_thread(run, target, capture->notes)
	                                              : capture->notes;
	const struct sample sample = {
		.stack = capture->stack,
		.generation = run->frames.generation,
		.count = 1,
		.period_us = (uint32_t)((options->period_ns + NS_PER_US / 2) / NS_PER_US),
		.clock = options->by_cpu_time ? STR("cpu") : STR(""),
		.has_pid = options->with_pid,
		.pid = (uint64_t)target->pid,
		.has_time = options->with_time,
		.time_us = options->with_time ? clock_ns(CLOCK_REALTIME) / NS_PER_US : 0,
		.annotations = notes ? notes->items : NULL,
		.annotation_count = notes ? notes->count : 0,
	};
	if (sample.stack->depth > 0)
		courier_send(run->courier, &sample, busy_cpu);
}

void run_record(struct run *run, const struct target *target, enum capture_result result,
                const struct capture *capture, int64_t woke_ns, int busy_cpu)
{
	struct sampler_counts *counts = run->counts;
	if (run_has_enough(run))
		return;
	if (result != CAPTURE_TAKEN) {
		counts->idle += result == CAPTURE_IDLE;
		if (result == CAPTURE_LOST)
			__atomic_fetch_add(&counts->lost, 1, __ATOMIC_RELAXED);
		run->counted_idle += result == CAPTURE_IDLE && run->options->idle_ticks_count &&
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

void run_bound_frames(struct run *run, size_t extra_bytes)
{
	if (frame_table_bytes(&run->frames) <= MAX_FRAME_TABLE_BYTES + extra_bytes)
		return;
	courier_drain(run->courier);
	frame_table_reset(&run->frames);
}

bool run_end(struct run *run, struct error *err)
{
	// What follows must not displace a target, nor starve a thread that it waits for.
	scheduling_relax(&run->allowed_cpus);
	const bool delivered = courier_finish(run->courier, err);
	frame_table_free(&run->frames);
	annotation_list_free(&run->notes);
	buffer_free(&run->tid_text);
	return delivered;
}
