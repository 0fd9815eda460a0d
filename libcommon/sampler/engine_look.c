#include "libcommon/sampler/engine_look.h"

#include <errno.h>

#include "libcommon/base/clock.h"

// A target that has been sleeping may have done so again in this time, and be waiting for a CPU.
// By the wall clock its stack is still a fair one.
#define MAX_SAME_WORK_NS (300 * NS_PER_US)

bool engine_look(struct engine *engine, struct sighting *seen, struct error *err)
{
	const bool is_first = engine->at_tick.state == STATE_UNKNOWN;
	engine->states.tells_queued = engine->tick.wants_state;
	if (!state_reader_finish(&engine->states, is_first ? engine->tick.wakeup : NULL, seen))
		return error_set_code(err, ESRCH, "it has ended");
	engine->is_off_cpu = seen->is_off_cpu;
	engine->is_asleep = seen->is_asleep;
	if (is_first) {
		engine->at_tick = *seen;
		engine->sighted_ns = monotonic_ns();
	}
	const bool was_running = engine->at_tick.state == STATE_RUNNING;
	const bool may_have_slept =
		seen->state == STATE_WAITING ||
		(engine->tick.wants_only_running && engine->at_tick.is_restless &&
	         monotonic_ns() - engine->sighted_ns > MAX_SAME_WORK_NS);
	engine->has_missed_work =
		engine->at_tick.has_kept_us_waiting || (was_running && may_have_slept);
	return was_running || !engine->tick.wants_only_running ||
	       error_set_code(err, ENODATA, "it is not running");
}
