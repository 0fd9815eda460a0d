#include "libcommon/sampler/preempt.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/sampler/engine_look.h"
#include "libcommon/sampler/scheduling.h"

enum {
	MAX_GUARD_TRIES = 3,
	// What two task switches and our timer may take from the time between two reads.
	MAX_HANDOVER_NS = 40000,
	// In a longer time, interrupts and a hypervisor usually take more than that.
	MAX_PROVABLE_INTERVAL_NS = 3000000,
	// A guarded copy that comes later than this is not of the tick's piece of work.
	MAX_FOLLOWING_NS = 150000,
};

static bool explain_barred(const struct engine *engine, struct stack_read *read, int cpu,
                           struct error *err)
{
	read->is_barred = true;
	return engine->kind == ENGINE_AUTO ||
	       error_set(err,
	                 "it runs on CPU %d, which this process may not use. Widen our cpuset, or "
	                 "choose --engine=pause or --engine=remote",
	                 cpu);
}

// The cheap proof, for a target that is computing. It was waiting for our CPU at the last read,
// has been put on a CPU just once since, and ran until the moment we woke. Had that been another
// CPU, it would be running still, and its time would be as old as the kernel's last tick.
static bool is_displaced(const struct engine *engine, struct process_times before, int64_t woke_ns)
{
	const struct process_times now = engine->states.times;
	const int64_t interval = woke_ns - engine->guarded_ns;
	return interval <= MAX_PROVABLE_INTERVAL_NS && before.arrivals > 0 &&
	       now.arrivals == before.arrivals + 1 && engine->cpu == sched_getcpu() &&
	       now.ran_ns - before.ran_ns >= interval - MIN(interval / 2, MAX_HANDOVER_NS);
}

bool preempt_copy_displaced(struct engine *engine)
{
	const struct process_times before = engine->states.times;
	const int64_t woke_ns = monotonic_ns();
	state_reader_begin(&engine->states);
	if (!is_displaced(engine, before, woke_ns))
		return false;
	target_reader_copy(&engine->reader, NULL);
	const int64_t arrivals = engine->states.times.arrivals;
	if (process_read_times(engine->target->process).arrivals != arrivals)
		return false;
	if (engine->at_tick.state == STATE_UNKNOWN)
		engine->at_tick = (struct sighting){.state = STATE_RUNNING, .cpu = engine->cpu};
	return true;
}

// Whether the target is still at the work that the tick found it at, and now waits for our CPU.
static bool has_caught_up(struct engine *engine)
{
	const int64_t arrivals = engine->states.times.arrivals;
	struct process_stat stat;
	if (monotonic_ns() - engine->sighted_ns > MAX_FOLLOWING_NS ||
	    !process_read_stat(engine->target->process, &stat) || stat.state != 'R' ||
	    stat.cpu != sched_getcpu())
		return false;
	state_reader_begin(&engine->states);
	return engine->states.times.arrivals == arrivals;
}

// Pins a lone target's reader to its CPU. False if we may not use that.
static bool move_to(struct engine *engine, int cpu)
{
	if ((cpu != engine->cpu || cpu != sched_getcpu()) && !scheduling_move_to(cpu))
		return false;
	engine->cpu = cpu;
	return true;
}

bool preempt_copy(struct engine *engine, bool copies_first, struct stack_read *read,
                  struct error *err)
{
	for (int tries = 0;; tries++, copies_first = true) {
		if (tries > 0 && !engine->has_first_copy)
			state_reader_begin(&engine->states);
		else if (engine->has_first_copy && !has_caught_up(engine))
			return engine->reach != REACH_BARRED ||
			       explain_barred(engine, read, engine->at_tick.cpu, err);
		engine->has_first_copy = false;

		const bool is_at_tick =
			engine->tick.wakeup && engine->at_tick.state == STATE_UNKNOWN;
		if (copies_first)
			target_reader_copy(&engine->reader, NULL);
		struct sighting seen;
		if (!engine_look(engine, &seen, err))
			return false;

		const bool must_follow = !seen.is_off_cpu && seen.state == STATE_RUNNING;
		const bool stays =
			must_follow && engine->is_one_of_many && engine->reach != REACH_HAND_OVER;
		const bool keeps_copy = is_at_tick && seen.is_restless && !seen.held_still;
		if (!copies_first && (keeps_copy || stays))
			target_reader_copy(&engine->reader, NULL);
		read->is_guarded = copies_first && seen.held_still;

		if (engine->is_one_of_many ? stays && engine->reach == REACH_BARRED
		                           : !move_to(engine, seen.cpu))
			return explain_barred(engine, read, seen.cpu, err);
		if (read->is_guarded || stays || (keeps_copy && !must_follow) ||
		    tries == MAX_GUARD_TRIES)
			return true;
		engine->has_first_copy = keeps_copy;
		if (must_follow && engine->is_one_of_many) {
			read->cpu = seen.cpu;
			err->code = EXDEV;
			return false;
		}
	}
}
