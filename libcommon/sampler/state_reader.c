#include "libcommon/sampler/state_reader.h"

#include <sched.h>

#include "libcommon/base/clock.h"

// From the kernel's taking a CPU from a thread to our first look at the time.
#define MAX_SWITCH_NS (30 * NS_PER_US)
// A look that takes longer has probably lost its CPU for a while.
#define MAX_LOOK_NS (100 * NS_PER_US)
// More than it takes to wake a thread that nothing is in the way of.
#define LATE_NS (60 * NS_PER_US)
// A thread that has slept so recently is expected to again.
#define RESTLESS_NS (100 * NS_PER_MS)

enum {
	// A thread on our CPU that was found running so often in a row is asked about only now and
	// then, since asking takes as long as reading its stack.
	TRUSTED_STREAK = 64,
	TRUSTED_CHECK_INTERVAL = 8,
	// Nor is one asked about that has kept the CPU since the last look, but for one part in so
	// many.
	TRUSTED_SHARE_OFF = 8,
};

// Where the kernel keeps no times, the count of switches at least shows that a thread has run.
static struct process_times read_times(const struct process *process)
{
	struct process_times times = process_read_times(process);
	struct process_status status;
	if (times.arrivals == 0 && process_read_status(process, &status))
		times.ran_ns = (int64_t)status.switches;
	return times;
}

bool state_reader_begin(struct state_reader *reader)
{
	const struct process_times last = reader->times;
	reader->earlier_ran_ns = last.ran_ns;
	reader->earlier_arrivals = last.arrivals;
	reader->earlier_ns = reader->begun_ns;
	reader->begun_ns = monotonic_ns();
	reader->begun = reader->times = read_times(reader->process);
	const bool has_arrived = reader->times.arrivals != last.arrivals;
	const bool has_run = reader->times.ran_ns != last.ran_ns;
	// So it was on a CPU after all.
	if (reader->was_off_by_counts && has_run && !has_arrived)
		reader->uncounted_arrivals++;
	reader->was_off_by_counts = false;
	return has_arrived || has_run || last.arrivals == 0;
}

// How long before we woke it last ran on our CPU, or `otherwise` if the kernel does not tell.
static int64_t time_off_cpu(const struct process *process, struct wakeup *wakeup, int64_t otherwise)
{
	const int64_t ran_until_ns = process_read_ran_until(process);
	if (ran_until_ns < 0)
		return otherwise;
	if (!wakeup->scheduler_ns) {
		const int64_t awake_ns = monotonic_ns() - wakeup->woke_ns;
		wakeup->scheduler_ns = process_scheduler_clock() - awake_ns;
	}
	return wakeup->scheduler_ns - ran_until_ns;
}

static bool was_displaced(struct state_reader *reader, struct wakeup *wakeup)
{
	if (!reader->tells_queued || !wakeup)
		return true;
	const uint32_t streak = reader->running_streak;
	const int64_t ran_ns = reader->begun.ran_ns - reader->earlier_ran_ns;
	const int64_t interval_ns = reader->begun_ns - reader->earlier_ns;
	const bool has_had_cpu = reader->begun.arrivals == reader->earlier_arrivals + 1 &&
	                         interval_ns - ran_ns <= interval_ns / TRUSTED_SHARE_OFF;
	const bool is_trusted =
		has_had_cpu || (streak >= TRUSTED_STREAK && streak % TRUSTED_CHECK_INTERVAL != 0);
	// We may have got the CPU because it went to sleep, and by now it may have woken.
	const bool is_too_late =
		wakeup->late_ns > LATE_NS && monotonic_ns() - wakeup->woke_ns > MAX_LOOK_NS;
	// The helper's waking often gives a queued thread the CPU for the moment until ours.
	const int64_t least_ns = wakeup->was_helped ? MAX_SWITCH_NS : 0;
	bool is_displaced =
		!is_too_late && (reader->begun.arrivals ? ran_ns > least_ns : ran_ns != 0);
	if (is_displaced && !is_trusted) {
		// One that has run since we woke took the CPU from us, and may have slept since.
		const int64_t off_ns = time_off_cpu(reader->process, wakeup, 0);
		is_displaced = off_ns <= MAX_SWITCH_NS &&
		               (off_ns >= -MAX_SWITCH_NS || wakeup->sleeps_between_looks);
	}
	reader->running_streak = is_displaced ? streak + 1 : 0;
	return is_displaced;
}

// The kernel can fail to count an arrival. If the counts show that, it is taken to be on its CPU,
// which is the safe mistake.
static bool is_off_by_counts(struct state_reader *reader, uint64_t switches)
{
	const int64_t surplus = reader->times.arrivals - (int64_t)switches;
	if (surplus + reader->uncounted_arrivals == 0)
		return reader->times.arrivals > 0;
	reader->uncounted_arrivals = 1 - surplus;
	return false;
}

static bool is_restless(struct state_reader *reader, uint64_t sleeps)
{
	const bool has_slept = sleeps != reader->sleeps;
	// The first count says nothing of when that was.
	if (has_slept && reader->sleeps > 0)
		reader->restless_until_ns = reader->begun_ns + RESTLESS_NS;
	reader->sleeps = sleeps;
	return has_slept || reader->begun_ns < reader->restless_until_ns;
}

bool state_reader_finish(struct state_reader *reader, struct wakeup *wakeup,
                         struct sighting *sighting)
{
	const struct process *process = reader->process;
	const int our_cpu = sched_getcpu();
	struct process_stat stat;
	if (!process_read_stat(process, &stat))
		return false;
	const bool is_asleep = stat.state != 'R';
	const bool is_here = stat.cpu == our_cpu && our_cpu == sched_getcpu();
	*sighting = (struct sighting){.cpu = stat.cpu,
	                              .is_off_cpu = is_asleep || is_here,
	                              .is_asleep = is_asleep,
	                              .is_restless = is_asleep};

	struct process_status status = {0};
	if (!sighting->is_off_cpu) {
		if (!process_read_status(process, &status))
			return false;
		sighting->is_restless = is_restless(reader, status.sleeps);
	}
	reader->times = read_times(process);
	const bool has_arrived = reader->times.arrivals != reader->begun.arrivals;
	const bool has_run = reader->times.ran_ns != reader->begun.ran_ns;
	if (!sighting->is_off_cpu && !has_arrived)
		sighting->is_off_cpu = reader->was_off_by_counts =
			is_off_by_counts(reader, status.switches);
	sighting->held_still = sighting->is_off_cpu && !has_arrived && !has_run;

	if (has_arrived)
		sighting->state = sighting->is_restless ? STATE_WAITING : STATE_QUEUED;
	else if (!sighting->held_still)
		sighting->state = STATE_RUNNING;
	else if (is_asleep)
		sighting->state = STATE_WAITING;
	else
		sighting->state =
			is_here && was_displaced(reader, wakeup) ? STATE_RUNNING : STATE_QUEUED;

	const bool has_stopped = sighting->is_off_cpu && has_run && !has_arrived;
	const bool may_be_why_late = wakeup && wakeup->late_ns > LATE_NS && is_here &&
	                             sighting->state != STATE_RUNNING &&
	                             reader->begun.ran_ns != reader->earlier_ran_ns;
	if (has_stopped) {
		sighting->has_kept_us_waiting =
			sighting->is_restless && monotonic_ns() - reader->begun_ns > MAX_LOOK_NS;
	} else if (may_be_why_late) {
		const int64_t off_ns = time_off_cpu(process, wakeup, INT64_MAX);
		sighting->has_kept_us_waiting = is_asleep && off_ns <= MAX_SWITCH_NS;
		sighting->has_run_since_tick = off_ns < wakeup->late_ns;
	}
	return true;
}
