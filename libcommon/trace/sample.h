// The sample record, which every producer, reader and writer of traces speaks.
// A sample owns nothing: what it points to lasts until its source yields the next one.
#pragma once

#include "libcommon/trace/call.h"
#include "libcommon/trace/frame.h"
#include "libcommon/trace/served_request.h"

enum {
	SAMPLE_UNTIMED_VALUE = 1,
	// 99 Hz. Text says nothing about its period when it is this one.
	SAMPLE_DEFAULT_PERIOD_US = 10101,
	SAMPLE_MAX_DEPTH = 100000,
	SAMPLE_MAX_ANNOTATIONS = 100000,
};

struct stack {
	const struct frame *const *frames; // innermost first
	uint32_t depth;
	uint32_t id; // set only where stacks are interned
};

struct annotation {
	struct str key;
	struct str value;
	// Text has phpspy's peeked variables above their frames. This is that frame's depth plus
	// one, or 0 for the usual place after the last frame.
	uint32_t above_frame;
};

// What a sample's value measures.
enum sample_unit {
	UNIT_WALL_US,
	UNIT_CPU_US,
	UNIT_CALLS,    // the trace has one sample for each call
	UNIT_BYTES,    // an annotation says how many: see weight.h
	UNIT_OTHER_US, // of a clock that a trace names, and we do not know
};

// What the kernel was doing with PHP's thread.
enum sample_state {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_QUEUED, // ready to run, but without a CPU; a quota's throttling too
	STATE_WAITING,
	STATE_COUNT,
};

// In bytes, as memory_get_usage() and memory_get_peak_usage() give it.
struct memory_usage {
	uint64_t used;
	uint64_t peak;
};

struct sample {
	const struct stack *stack;
	uint64_t generation; // of the table that the stack's frames are in
	uint64_t count;      // identical samples that this record stands for; 1 to INT64_MAX
	uint32_t value;      // of each of them: for time, the sampling period
	enum sample_unit unit;
	struct str other_clock; // its name, with UNIT_OTHER_US; otherwise empty
	bool has_pid;
	bool has_tid;
	bool has_time;
	bool has_memory;
	bool is_served; // it belongs to a request
	// The annotations also spell the thread, memory usage and request. So it is in a sample
	// that was read, whose copy must keep their order and wording: see formats/sample_fields.h.
	bool is_spelled;
	uint64_t pid;
	uint64_t tid;
	int64_t time_us; // Unix time, if the trace has an origin; never negative
	enum sample_state state;
	struct memory_usage memory;
	struct served_request served;         // all zeros without `is_served`
	struct call call;                     // all zeros if it was in none
	const struct sample_request *request; // what -r records, or NULL; see sample_request.h
	const struct record *record;          // if set, this is no sample: see record.h
	// What has no field, such as peeked variables.
	const struct annotation *annotations;
	size_t annotation_count;
	const struct annotation *metadata; // of its .rbt segment: the host, say
	size_t metadata_count;
};

// The caller adds the pid, time, request and call.
struct sample sample_of_record(const struct record *record);

static inline bool sample_is_call(const struct sample *sample)
{
	return sample->unit == UNIT_CALLS;
}

static inline bool sample_has_period(const struct sample *sample)
{
	return sample->unit != UNIT_CALLS && sample->unit != UNIT_BYTES;
}

// What users and traces call the unit: the name of its clock.
static inline struct str sample_unit_name(enum sample_unit unit)
{
	return unit == UNIT_CALLS    ? STR("calls")
	       : unit == UNIT_BYTES  ? STR("bytes")
	       : unit == UNIT_CPU_US ? STR("cpu")
	                             : STR("wall");
}

static inline struct str sample_clock_name(const struct sample *sample)
{
	return sample->unit == UNIT_OTHER_US ? sample->other_clock : sample_unit_name(sample->unit);
}

// What users and traces call the state. Empty for STATE_UNKNOWN.
static inline struct str sample_state_name(enum sample_state state)
{
	return state == STATE_RUNNING   ? STR("running")
	       : state == STATE_QUEUED  ? STR("queued")
	       : state == STATE_WAITING ? STR("waiting")
	                                : STR("");
}

// STATE_UNKNOWN for any other name.
static inline enum sample_state sample_state_named(struct str name)
{
	for (enum sample_state state = STATE_RUNNING; state < STATE_COUNT; state++)
		if (str_equal(name, sample_state_name(state)))
			return state;
	return STATE_UNKNOWN;
}
