#include "cmd/php-ps/still_read.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/sampler/pauser.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/sampler/state_reader.h"

// Long enough for a worker that was caught between two stores to make the second.
#define STEP_ASIDE_NS (100 * NS_PER_US)
#define PATIENCE_NS (20 * NS_PER_MS)
// A pause must wait until the worker has a CPU, which on an overloaded machine takes long.
#define MAX_SPENT_ON_LINES_NS (100 * NS_PER_MS)

enum {
	MAX_QUIET_COPIES = 6,
	MAX_READS = 10,
	// After so many, any stack that is not torn will do.
	MAX_FUSSY_READS = 3,
};

// What the copies have shown of a worker's state.
struct glimpse {
	bool is_asleep; // at the last
	bool has_run;   // during any
	struct sleep_watch watch;
};

struct still_reader still_reader_new(void)
{
	return (struct still_reader){.allowed = scheduling_allowed()};
}

static void copy(const struct still_work *work, const uint64_t *registers)
{
	target_reader_copy(work->reader, registers);
	work->copy_more(work->context);
}

// Running can be told from queued only on another CPU than ours. Unknown if it is asleep.
static enum sample_state awake_state(const struct still_reader *still,
                                     const struct process *process)
{
	struct process_stat stat;
	if (!process_read_stat(process, &stat) || stat.state != 'R')
		return STATE_UNKNOWN;
	if (stat.cpu == sched_getcpu())
		scheduling_avoid(&still->allowed, stat.cpu);
	struct state_reader states = {.process = process};
	struct sighting seen;
	state_reader_begin(&states);
	return state_reader_finish(&states, NULL, &seen) && seen.state == STATE_QUEUED
	               ? STATE_QUEUED
	               : STATE_RUNNING;
}

static bool copy_quietly(const struct still_work *work, struct glimpse *glimpse)
{
	const struct process *process = work->reader->target->process;
	struct state_reader states = {.process = process};
	struct sighting seen;
	for (int copies = 0; copies < MAX_QUIET_COPIES; copies++) {
		state_reader_begin(&states);
		sleep_watch_begin(process, &glimpse->watch);
		copy(work, NULL);
		if (!state_reader_finish(&states, NULL, &seen))
			return false;
		glimpse->is_asleep = seen.is_asleep;
		if (seen.held_still)
			return true;
		glimpse->has_run = true;
		scheduling_move_to(seen.cpu);
	}
	return false;
}

static bool copy_paused(const struct still_work *work, struct error *err)
{
	const struct target *target = work->reader->target;
	struct pauser pauser = {.process = target->process, .space = target->space};
	if (!pauser_begin(&pauser, (struct pause_terms){.patience_ns = PATIENCE_NS}, err))
		return false;
	uint64_t registers[VM_REGISTER_WORDS] = {0};
	copy(work,
	     pause_read_registers(&pauser.pause, registers, sizeof(registers)) ? registers : NULL);
	pauser_end(&pauser);
	return true;
}

// False if it has woken, so that the wait may not be that of the stack.
static bool add_wait(struct target_reader *reader, const struct sleep_watch *watch,
                     struct stack_read *read)
{
	const bool has_wait = target_reader_read_wait(reader, read);
	if (!sleep_watch_held(reader->target->process, watch))
		return false;
	if (has_wait)
		sight_add_wait(read->sight, &reader->wait);
	return true;
}

// PHP passes through such states between two stores, but may also really stand so.
static bool is_odd(const struct target_reader *reader, struct stack_verdict verdict)
{
	const bool is_bare_coroutine =
		verdict.state == STACK_IDLE && stack_reader_call_count(reader->stack) > 0;
	return verdict.is_detached || verdict.state == STACK_DOUBTFUL || is_bare_coroutine;
}

static enum read_result read_sound(const struct still_work *work, bool must_pause,
                                   struct stack_read *read, struct glimpse *glimpse,
                                   struct error *err)
{
	for (int reads = 1; reads <= MAX_READS; reads++) {
		*read = (struct stack_read){0};
		if (must_pause || !copy_quietly(work, glimpse)) {
			glimpse->is_asleep = false;
			if (!copy_paused(work, err))
				return err->code == ESRCH ? READ_ENDED : READ_LOST;
		}
		const struct stack_verdict verdict = target_reader_judge(work->reader, true);
		const bool is_last = reads >= MAX_FUSSY_READS;
		if (verdict.state == STACK_TORN ||
		    (is_odd(work->reader, verdict) && !glimpse->is_asleep && !is_last)) {
			sleep_until(monotonic_ns() + (int64_t)reads * reads * STEP_ASIDE_NS);
			continue;
		}
		const enum read_result result = target_reader_take(
			work->reader, verdict.state,
			glimpse->is_asleep ? STACK_ALL : STACK_SOUND_PART, read, err);
		if (result != READ_TAKEN || !glimpse->is_asleep ||
		    add_wait(work->reader, &glimpse->watch, read) || is_last)
			return result;
	}
	error_set_code(err, EAGAIN, "its call stack made no sense at any try");
	return READ_LOST;
}

// In a loop that calls nothing, only the registers have it.
static bool lacks_line(const struct stack *stack)
{
	return stack->depth > 0 && stack->frames[0]->line == FRAME_NO_LINE &&
	       !frame_file_has_no_lines(stack->frames[0]->file);
}

enum read_result still_read(struct still_reader *still, const struct still_work *work,
                            struct stack_read *read, struct error *err)
{
	scheduling_make_prompt();
	const enum sample_state if_awake = awake_state(still, work->reader->target->process);
	struct glimpse glimpse = {0};
	enum read_result result = read_sound(work, false, read, &glimpse, err);
	if (result == READ_TAKEN && !glimpse.is_asleep && lacks_line(read->stack) &&
	    still->spent_on_lines_ns < MAX_SPENT_ON_LINES_NS) {
		const int64_t began_ns = monotonic_ns();
		result = read_sound(work, true, read, &glimpse, err);
		if (result == READ_LOST)
			result = read_sound(work, false, read, &glimpse, err);
		still->spent_on_lines_ns += monotonic_ns() - began_ns;
	}
	// The rest of our work must not take a worker's time.
	scheduling_relax(&still->allowed);
	read->state = glimpse.is_asleep           ? STATE_WAITING
	              : if_awake != STATE_UNKNOWN ? if_awake
	              : glimpse.has_run           ? STATE_RUNNING
	                                          : STATE_QUEUED;
	return result;
}
