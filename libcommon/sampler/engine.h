// Takes one stack from a target that may be running.
//
// A stack that is read while PHP changes it is torn, and checks catch only the impossible ones.
// So the engines differ in how they keep the target still. A read that they know it sat through
// is "guarded".
//
// A sample must also show the instant of its tick. Reading again until a read is guarded would
// favour whatever comes next: a wait after short work, or work after a short wait. So the state is
// that of the first look, and the first copy is kept, unguarded, if the target has moved on by the
// time it can be held still.
#pragma once

#include "libcommon/sampler/pauser.h"
#include "libcommon/sampler/state_reader.h"
#include "libcommon/sampler/target_reader.h"

enum engine_kind {
	ENGINE_AUTO,    // preempt, or remote while the target is on a CPU that we may not use
	ENGINE_PREEMPT, // read from the target's own CPU, which it cannot be using meanwhile
	ENGINE_REMOTE,  // read from anywhere, unguarded
	ENGINE_PAUSE,   // stop the target with ptrace, unless it is asleep
	ENGINE_BPF,     // not for engine_open(): it is a source of its own
	ENGINE_KIND_COUNT,
};

const char *engine_name(enum engine_kind kind);

// What `preempt` does with one of many that is running on another CPU.
enum engine_reach {
	REACH_HAND_OVER,
	REACH_READ_ANYWAY,
	REACH_BARRED, // we may not use that CPU
};

// The tick that a read is for. With none, a guarded read is preferred to a punctual one.
struct engine_tick {
	struct wakeup *wakeup; // or NULL
	bool wants_state;
	bool wants_only_running; // any other state is READ_IDLE
};

struct engine {
	enum engine_kind kind;
	struct target *target;
	struct target_reader reader;
	struct frame_table *frames;
	struct state_reader states;
	struct engine_tick tick;
	struct sighting at_tick; // the first look of the last read
	int64_t sighted_ns;      // when that was
	bool has_first_copy;  // which is unguarded, and is kept unless a better one comes in time
	bool has_missed_work; // the last read shows a wait, but the tick fell in the work before it
	bool is_following;    // the read goes on from the target's CPU

	bool is_off_cpu;    // at the last look
	bool is_asleep;     // likewise
	int cpu;            // that the calling thread is pinned to, or -1
	int64_t guarded_ns; // when the last read ended, if it was guarded; otherwise 0

	uint32_t refusal_count;   // pauses in a row that another tracer was in the way of
	int64_t first_refusal_ns; // of those
	struct pauser pauser;
	struct call_counter calls;

	// For one of a pool, whose thread has others to serve: it neither moves nor waits
	// long.
	bool is_one_of_many;
	enum engine_reach reach;
	struct stack_read kept; // good for as long as the target does not run, if it has a stack
	uint64_t kept_generation;
};

// `extras` may be NULL. The target stays the caller's. For C frames the kind must be `pause`: the
// others cannot get a running target's registers.
void engine_open(struct engine *engine, enum engine_kind kind, struct target *target,
                 struct frame_table *frames, const struct stack_style *style,
                 const struct extras_plan *extras, struct native_options native);

// Accepts all zeros too.
void engine_close(struct engine *engine);

// With `preempt` and a lone target, this pins the calling thread, and the next call should come
// from the same one.
enum read_result engine_read(struct engine *engine, struct stack_read *read, struct error *err);
