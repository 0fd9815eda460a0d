#include "libcommon/sampler/engine.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/process/pause.h"
#include "libcommon/sampler/engine_look.h"
#include "libcommon/sampler/preempt.h"
#include "libcommon/sampler/scheduling.h"

enum {
	MAX_GUARD_TRIES = 3,
	MAX_READS = 12,
	// A doubt that comes back this often is how PHP really stands, an extension's doing
	// perhaps.
	REPEATS_IF_GUARDED = 2,
	REPEATS_IF_UNGUARDED = MAX_READS,
	// Long enough for a target that was caught between two stores to make the second.
	STEP_ASIDE_NS = 20000,
	// On a shared CPU, another task may have its turn first.
	MAX_STEP_ASIDE_NS = 6000000,
	MAX_DETACHED_READS = 4,
	MAX_READS_OF_ONE_OF_MANY = 4,
	// How long a sample waits for another tracer to let go.
	PATIENCE_NS = 200000000,
	PATIENCE_OF_ONE_OF_MANY_NS = 2000000,
	// A tracer that is in the way so often, and for so long, is there to stay.
	MAX_REFUSALS = 5,
	MAX_REFUSED_NS = 1000000000,
};

const char *engine_name(enum engine_kind kind)
{
	static const char *const names[ENGINE_KIND_COUNT] = {
		[ENGINE_AUTO] = "auto",   [ENGINE_PREEMPT] = "preempt", [ENGINE_REMOTE] = "remote",
		[ENGINE_PAUSE] = "pause", [ENGINE_BPF] = "bpf",
	};
	return names[kind];
}

void engine_open(struct engine *engine, enum engine_kind kind, struct target *target,
                 struct frame_table *frames, const struct stack_style *style,
                 const struct extras_plan *extras, struct native_options native)
{
	*engine = (struct engine){
		.kind = kind,
		.target = target,
		.frames = frames,
		.states = {.process = target->process},
		.cpu = -1,
		.pauser = {.process = target->process, .space = target->space},
	};
	target_reader_open(&engine->reader, target, frames, style, extras, native);
}

void engine_close(struct engine *engine)
{
	target_reader_close(&engine->reader);
}

// The error's code is EAGAIN if only this sample is lost.
static bool begin_pause(struct engine *engine, struct error *err)
{
	const struct pause_terms terms = {
		.patience_ns = engine->is_one_of_many ? PATIENCE_OF_ONE_OF_MANY_NS : PATIENCE_NS};
	if (pauser_begin(&engine->pauser, terms, err)) {
		engine->refusal_count = 0;
		return true;
	}
	if (err->code != EBUSY)
		return false;
	if (engine->refusal_count++ == 0)
		engine->first_refusal_ns = monotonic_ns();
	if (engine->refusal_count < MAX_REFUSALS ||
	    monotonic_ns() - engine->first_refusal_ns < MAX_REFUSED_NS)
		err->code = EAGAIN;
	return false;
}

// A pause comes a while after the look, so the state is taken again along with the stack.
static void settle_state(struct engine *engine, enum sample_state state)
{
	const bool was_running = engine->at_tick.state == STATE_RUNNING;
	engine->has_missed_work =
		engine->tick.wants_only_running &&
		(engine->has_missed_work || (was_running && state != STATE_RUNNING));
	engine->at_tick.has_run_since_tick = false;
	engine->at_tick.state = state;
}

// `before` is from when it was last seen awake.
static enum sample_state state_when_paused(const struct engine *engine,
                                           const struct sleep_watch *before)
{
	const struct process *process = engine->target->process;
	const enum sample_state at_tick = engine->at_tick.state;
	struct sleep_position position;
	if (!sleep_read_position(process, &position) || !position.is_in_system_call)
		return at_tick == STATE_WAITING ? STATE_RUNNING : at_tick;
	// The pause itself counts as one.
	struct sleep_watch now = *before;
	sleep_watch_begin(process, &now);
	return now.sleeps > before->sleeps + 1 ? STATE_WAITING
	       : at_tick == STATE_WAITING      ? STATE_QUEUED
	                                       : at_tick;
}

static bool copy_pausing(struct engine *engine, struct stack_read *read, struct error *err)
{
	const struct process *process = engine->target->process;
	read->is_guarded = true;

	struct sleep_watch watch = {0};
	for (int tries = 0; tries < MAX_GUARD_TRIES && sleep_watch_begin(process, &watch);
	     tries++) {
		if (target_reader_copy(&engine->reader, NULL) &&
		    sleep_watch_held(process, &watch)) {
			settle_state(engine, STATE_WAITING);
			return true;
		}
	}

	if (!begin_pause(engine, err))
		return false;
	uint64_t registers[VM_REGISTER_WORDS] = {0};
	if (!pause_read_registers(&engine->pauser.pause, registers, sizeof(registers)))
		memset(registers, 0, sizeof(registers));
	target_reader_copy(&engine->reader, registers);
	if (engine->tick.wants_state)
		settle_state(engine, state_when_paused(engine, &watch));
	pauser_end(&engine->pauser);
	return true;
}

// For the engines that need no look to make their copy.
static bool look_if_wanted(struct engine *engine, struct error *err)
{
	const struct target *target = engine->target;
	if (engine->at_tick.state == STATE_UNKNOWN &&
	    (engine->tick.wants_state || engine->is_one_of_many)) {
		return engine_look(engine, &(struct sighting){0}, err);
	}
	// Nothing else has checked lately that the pid is still this process's. And the memory of a
	// thread that has ended can still be read, and may be another's by now.
	const bool may_be_gone = engine->is_one_of_many || target->process->pid != target->pid;
	return !may_be_gone || process_is_alive(target->process) ||
	       error_set_code(err, ESRCH, "it has ended");
}

static bool copy_remotely(struct engine *engine, struct error *err)
{
	target_reader_copy(&engine->reader, NULL);
	return look_if_wanted(engine, err);
}

// The caller has begun a look.
static bool copy(struct engine *engine, bool copies_first, struct stack_read *read,
                 struct error *err)
{
	read->is_guarded = false;
	if (engine->kind == ENGINE_PAUSE)
		return look_if_wanted(engine, err) && copy_pausing(engine, read, err);
	if (engine->kind == ENGINE_REMOTE || (read->is_barred && !engine->is_one_of_many))
		return copy_remotely(engine, err);
	return preempt_copy(engine, copies_first, read, err);
}

// Begins a look, and for a lone target that is computing, makes the whole copy.
static bool begin_copy(struct engine *engine)
{
	const bool preempts = engine->kind == ENGINE_AUTO || engine->kind == ENGINE_PREEMPT;
	if (preempts && !engine->is_one_of_many)
		return preempt_copy_displaced(engine);
	state_reader_begin(&engine->states);
	return false;
}

static void let_target_run(const struct process *process, bool was_held_still)
{
	const int64_t ran_ns = process_read_times(process).ran_ns;
	for (int64_t wait_ns = STEP_ASIDE_NS; wait_ns <= MAX_STEP_ASIDE_NS; wait_ns *= 2) {
		sleep_until(monotonic_ns() + wait_ns);
		struct process_stat stat;
		if (process_read_times(process).ran_ns != ran_ns ||
		    !process_read_stat(process, &stat) || stat.state != 'R')
			return;
		// On another CPU its time lags, and nothing of ours is in its way.
		if (!was_held_still && stat.cpu != sched_getcpu())
			return;
	}
}

// One of many may be left waiting for a CPU, and the others must not wait with it.
static void step_aside(const struct engine *engine, bool was_held_still)
{
	if (engine->is_one_of_many)
		sleep_until(monotonic_ns() + STEP_ASIDE_NS);
	else
		let_target_run(engine->target->process, was_held_still);
}

static enum read_result take(struct engine *engine, enum stack_state state,
                             enum stack_extent extent, struct stack_read *read, struct error *err)
{
	struct target_reader *reader = &engine->reader;
	const enum read_result result = target_reader_take(reader, state, extent, read, err);
	if (result != READ_TAKEN || !read->sight)
		return result;
	const int64_t arrivals = engine->states.begun.arrivals;
	if (engine->at_tick.state == STATE_WAITING && arrivals > 0 &&
	    target_reader_read_wait(reader, read) &&
	    process_read_times(engine->target->process).arrivals == arrivals)
		sight_add_wait(read->sight, &reader->wait);
	sight_number_call(read->sight, &engine->calls);
	return result;
}

// Dropping a doubtful stack would under-count short calls, so it is read again, and in the end
// its sound outer part is kept.
static enum read_result read_until_sound(struct engine *engine, bool copies_first,
                                         struct stack_read *read, struct error *err)
{
	*read = (struct stack_read){0};
	uint64_t last_doubt = 0;
	int repeats = 0;

	for (int reads = 1; reads <= 2 * MAX_READS; reads++) {
		// One of many has had its first look begun.
		read->is_guarded = (reads > 1 || !engine->is_one_of_many) && begin_copy(engine);
		const bool is_copied =
			read->is_guarded || copy(engine, copies_first || reads > 1, read, err);
		if (!is_copied)
			return err->code == ESRCH     ? READ_ENDED
			       : err->code == EXDEV   ? READ_ELSEWHERE
			       : err->code == ENODATA ? READ_IDLE
			       : err->code == EAGAIN  ? READ_LOST
			                              : READ_FAILED;
		engine->has_first_copy = false;
		engine->guarded_ns = read->is_guarded ? monotonic_ns() : 0;

		const struct stack_verdict verdict =
			target_reader_judge(&engine->reader, read->is_guarded);
		const bool has_not_moved = verdict.is_detached || verdict.state == STACK_TORN;
		if (engine->is_one_of_many && read->is_guarded && has_not_moved &&
		    reads >= MAX_READS_OF_ONE_OF_MANY)
			break;
		if (verdict.is_detached && reads < MAX_DETACHED_READS) {
			step_aside(engine, read->is_guarded);
			continue;
		}
		repeats = verdict.doubt == last_doubt ? repeats + 1 : 1;
		last_doubt = verdict.doubt;

		if (verdict.state == STACK_TORN) {
			if (read->is_guarded)
				sleep_until(monotonic_ns() + STEP_ASIDE_NS);
			continue;
		}
		const bool is_doubtful = verdict.state == STACK_DOUBTFUL;
		const bool is_believed =
			repeats >= (read->is_guarded ? REPEATS_IF_GUARDED : REPEATS_IF_UNGUARDED);
		read->is_trimmed = is_doubtful && !is_believed && reads >= MAX_READS;
		if (!is_doubtful || is_believed || read->is_trimmed)
			return take(engine, verdict.state,
			            is_doubtful && is_believed ? STACK_ALL : STACK_SOUND_PART, read,
			            err);
	}
	return READ_LOST;
}

// A worker that waits for its database, or for a CPU, is where it was.
static enum read_result repeat_kept(struct engine *engine, struct stack_read *read)
{
	const bool was_asleep = engine->kept.state == STATE_WAITING;
	struct process_stat stat = {.state = was_asleep ? 'S' : 'R'};
	if (was_asleep && engine->tick.wants_state &&
	    !process_read_stat(engine->target->process, &stat))
		return READ_ENDED;
	engine->at_tick.state = engine->kept.state =
		stat.state == 'R' ? STATE_QUEUED : STATE_WAITING;
	*read = engine->kept;
	return READ_TAKEN;
}

static enum read_result read_one_of_many(struct engine *engine, bool copies_first,
                                         struct stack_read *read, struct error *err)
{
	const bool was_off_cpu = engine->is_off_cpu && !engine->is_following;
	// With a first copy, the look begins once the target has been caught up with.
	const bool has_run = engine->has_first_copy || state_reader_begin(&engine->states);
	if (!has_run && was_off_cpu && engine->tick.wants_only_running)
		return READ_IDLE;
	if (!has_run && !engine->is_following && engine->kept.stack &&
	    engine->kept_generation == engine->frames->generation)
		return repeat_kept(engine, read);

	const enum read_result result = read_until_sound(engine, copies_first, read, err);
	const bool can_keep =
		result == READ_TAKEN && read->is_guarded && !engine->tick.wants_only_running &&
		(!engine->reader.extras || extras_can_repeat(engine->reader.extras)) &&
		engine->kind != ENGINE_PAUSE;
	engine->kept = can_keep ? *read : (struct stack_read){0};
	engine->kept.state = engine->is_asleep ? STATE_WAITING : STATE_QUEUED;
	engine->kept_generation = engine->frames->generation;
	return result;
}

enum read_result engine_read(struct engine *engine, struct stack_read *read, struct error *err)
{
	// A copy of one that is likely to be running on another CPU would go to waste.
	const struct sighting last = engine->at_tick;
	const bool was_computing =
		!last.is_off_cpu && !last.is_restless && last.state == STATE_RUNNING;
	const bool copies_first = engine->is_following || !was_computing;
	if (!engine->is_following) {
		engine->at_tick = (struct sighting){0};
		engine->has_missed_work = false;
	}

	const enum read_result result = engine->is_one_of_many
	                                        ? read_one_of_many(engine, copies_first, read, err)
	                                        : read_until_sound(engine, true, read, err);
	engine->is_following = result == READ_ELSEWHERE && engine->tick.wakeup;
	read->state = engine->at_tick.state;
	return result;
}
