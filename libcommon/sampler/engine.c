#include "libcommon/sampler/engine.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/process/pause.h"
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
	// What two task switches and our timer may take from the time between two reads.
	MAX_HANDOVER_NS = 40000,
	// In a longer time, interrupts and a hypervisor usually take more than that.
	MAX_PROVABLE_INTERVAL_NS = 3000000,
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
		.cpu = -1,
		.pauser = {.process = target->process, .space = target->space},
	};
	target_reader_open(&engine->reader, target, frames, style, extras, native);
}

void engine_close(struct engine *engine)
{
	target_reader_close(&engine->reader);
}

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
static bool is_displaced(struct engine *engine, int64_t woke_ns)
{
	const struct process_times before = engine->times;
	const int64_t interval = woke_ns - engine->guarded_ns;
	if (interval > MAX_PROVABLE_INTERVAL_NS) {
		engine->times = (struct process_times){0};
		return false;
	}
	engine->times = process_read_times(engine->target->process);
	return before.arrivals > 0 && engine->times.arrivals == before.arrivals + 1 &&
	       engine->times.ran_ns - before.ran_ns >=
	               interval - MIN(interval / 2, MAX_HANDOVER_NS);
}

// The target sat through the read if it is queued, or asleep, on the CPU that we never left.
// Asking afterwards catches an idle CPU that pulled it away meanwhile. Returns the target's CPU,
// or -1 if it has ended.
static int copy_on_this_cpu(struct engine *engine, struct stack_read *read)
{
	// While the cheap proof keeps working, the dearer one is not prepared for.
	const bool count_switches = !engine->was_displaced;
	const int64_t woke_ns = monotonic_ns();
	const uint64_t switches = count_switches ? scheduling_switches() : 0;
	target_reader_copy(&engine->reader, NULL);

	struct process_stat stat = {.cpu = engine->cpu};
	engine->was_displaced = is_displaced(engine, woke_ns);
	if (!engine->was_displaced && !process_read_stat(engine->target->process, &stat))
		return -1;

	read->is_guarded =
		stat.cpu == engine->cpu && stat.cpu == sched_getcpu() &&
		(engine->was_displaced || (count_switches && scheduling_switches() == switches));
	engine->guarded_ns = read->is_guarded ? monotonic_ns() : 0;
	return stat.cpu;
}

static bool copy_preempting(struct engine *engine, struct stack_read *read, struct error *err)
{
	for (int tries = 0;; tries++) {
		const int cpu = copy_on_this_cpu(engine, read);
		if (cpu < 0)
			return error_set_code(err, ESRCH, "it has ended");
		if (read->is_guarded || tries == MAX_GUARD_TRIES)
			return true;

		if ((cpu != engine->cpu || cpu != sched_getcpu()) && !scheduling_move_to(cpu))
			return explain_barred(engine, read, cpu, err);
		engine->cpu = cpu;
	}
}

// Whether it is asleep, or waiting for the CPU that we are on.
static bool is_off_cpu(struct engine *engine, struct process_stat *stat)
{
	const int cpu = sched_getcpu();
	if (!process_read_stat(engine->target->process, stat))
		*stat = (struct process_stat){0};
	engine->was_asleep = stat->state != 'R';
	return engine->was_asleep || (stat->cpu == cpu && cpu == sched_getcpu());
}

// The target sat through the read if it was off its CPU before, and has not been put on one since.
// The error's code is EXDEV if it must be read from `read->cpu`.
static bool copy_in_place(struct engine *engine, struct stack_read *read, struct error *err)
{
	for (int tries = 0; tries <= MAX_GUARD_TRIES && !read->is_guarded; tries++) {
		const struct process_times before = engine->times;
		struct process_stat stat;
		const bool is_still = is_off_cpu(engine, &stat);
		if (!stat.state)
			return error_set_code(err, ESRCH, "it has ended");
		if (!is_still && engine->reach == REACH_HAND_OVER) {
			read->cpu = stat.cpu;
			err->code = EXDEV;
			return false;
		}
		target_reader_copy(&engine->reader, NULL);
		engine->times = process_read_times(engine->target->process);
		if (!is_still)
			return engine->reach != REACH_BARRED ||
			       explain_barred(engine, read, stat.cpu, err);
		read->is_guarded = before.arrivals > 0 ? engine->times.arrivals == before.arrivals
		                                       : is_off_cpu(engine, &stat);
	}
	return true;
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

static bool copy_pausing(struct engine *engine, struct stack_read *read, struct error *err)
{
	const struct process *process = engine->target->process;
	read->is_guarded = true;

	struct sleep_watch watch;
	for (int tries = 0; tries < MAX_GUARD_TRIES && sleep_watch_begin(process, &watch);
	     tries++) {
		if (target_reader_copy(&engine->reader, NULL) && sleep_watch_held(process, &watch))
			return true;
	}

	if (!begin_pause(engine, err))
		return false;
	uint64_t registers[VM_REGISTER_WORDS] = {0};
	if (!pause_read_registers(&engine->pauser.pause, registers, sizeof(registers)))
		memset(registers, 0, sizeof(registers));
	target_reader_copy(&engine->reader, registers);
	pauser_end(&engine->pauser);
	return true;
}

static bool copy(struct engine *engine, struct stack_read *read, struct error *err)
{
	const bool preempts = engine->kind == ENGINE_AUTO || engine->kind == ENGINE_PREEMPT;
	read->is_guarded = false;
	if (engine->is_one_of_many && preempts)
		return copy_in_place(engine, read, err);
	// Nothing else has checked lately that the pid is still this process's.
	struct process_stat stat;
	if (engine->is_one_of_many && is_off_cpu(engine, &stat) && !stat.state)
		return error_set_code(err, ESRCH, "it has ended");

	if (engine->kind == ENGINE_PAUSE)
		return copy_pausing(engine, read, err);
	if (preempts && !read->is_barred)
		return copy_preempting(engine, read, err);
	target_reader_copy(&engine->reader, NULL);
	// The memory of a thread that has ended can still be read, and may be another's by now.
	const struct target *target = engine->target;
	const bool may_be_outlived = !engine->is_one_of_many && target->process->pid != target->pid;
	return !may_be_outlived || process_is_alive(target->process) ||
	       error_set_code(err, ESRCH, "it has ended");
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

// Dropping a doubtful stack would under-count short calls, so it is read again, and in the end
// its sound outer part is kept.
static enum read_result read_until_sound(struct engine *engine, struct stack_read *read,
                                         struct error *err)
{
	*read = (struct stack_read){0};
	uint64_t last_doubt = 0;
	int repeats = 0;

	for (int reads = 1; reads <= 2 * MAX_READS; reads++) {
		if (!copy(engine, read, err))
			return err->code == ESRCH    ? READ_ENDED
			       : err->code == EXDEV  ? READ_ELSEWHERE
			       : err->code == EAGAIN ? READ_LOST
			                             : READ_FAILED;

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
			return target_reader_take(&engine->reader, verdict.state,
			                          is_doubtful && is_believed ? STACK_ALL
			                                                     : STACK_SOUND_PART,
			                          read, err);
	}
	return READ_LOST;
}

enum read_result engine_read(struct engine *engine, struct stack_read *read, struct error *err)
{
	if (!engine->is_one_of_many)
		return read_until_sound(engine, read, err);

	// A worker that waits for its database, or for a CPU, is where it was.
	const struct process_times before = engine->times;
	engine->times = process_read_times(engine->target->process);
	engine->queued_ns = engine->times.queued_ns;
	if (engine->kept.stack && engine->kept_generation == engine->frames->generation &&
	    before.arrivals > 0 && engine->times.arrivals == before.arrivals &&
	    engine->times.ran_ns == before.ran_ns) {
		*read = engine->kept;
		return READ_TAKEN;
	}

	const enum read_result result = read_until_sound(engine, read, err);
	const bool can_keep =
		result == READ_TAKEN && read->is_guarded &&
		(!engine->reader.extras || extras_can_repeat(engine->reader.extras)) &&
		engine->kind != ENGINE_PAUSE;
	engine->kept = can_keep ? *read : (struct stack_read){0};
	engine->kept_generation = engine->frames->generation;
	return result;
}
