// Measures one PHP process or thread, and tells which triggers hold.
//
// It reads only what the triggers need. A reading that may be torn decides nothing.
#pragma once

#include "cmd/php-watch/options.h"
#include "cmd/php-watch/request_clock.h"
#include "libcommon/sampler/engine.h"
#include "libcommon/zend/allocator.h"

enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_CLEAR,
	VERDICT_HOLDS,
};

struct reading {
	enum verdict verdict;
	double number;         // what was measured, in the unit of the trigger's level
	struct buffer json;    // or a variable's value
	int sightings;         // of a variable that matched, with the process running in between
	int64_t high_since_ns; // of CPU usage; 0 while it is low
};

// What all gauges share.
struct gauge_kit {
	const struct options *opts;
	struct expression expressions[MAX_TRIGGERS];
	size_t places[MAX_TRIGGERS]; // of each trigger's expression among those
	struct extras_plan plan;
	struct frame_table frames;
	struct range last_board;
	bool has_warned_of_heap;
	bool has_warned_of_clock;
	bool has_warned_of_cpuset;
	bool has_warned_of_times;
};

void gauge_kit_init(struct gauge_kit *kit, const struct options *opts);

// Between polls: it ends the life of every stack.
void gauge_kit_bound(struct gauge_kit *kit);

struct gauge {
	struct gauge_kit *kit;
	struct target *target;
	struct reading *readings; // one for each trigger
	int64_t polled_ns;
	bool is_running;           // PHP code, at the last poll
	bool has_request;          // `clock` is of the last poll
	bool has_heap;             // the sizes in `heap` are too
	const struct stack *stack; // of the last poll, or NULL

	struct request_clock clock;
	struct allocator heap;
	int heap_searches;
	bool has_peak;
	uint64_t highest_peak;
	struct {
		int64_t at_ns; // 0 if there is none
		uint64_t usage;
		uint64_t request;
	} last_usage;
	int64_t window_start_ns;
	int64_t window_ran_ns;
	struct engine engine;  // opened when first needed
	int64_t looked_ran_ns; // its CPU time when its variables were last read
};

enum gauge_state {
	GAUGE_READ,
	GAUGE_GONE,   // the process has ended, or run another program
	GAUGE_FAILED, // see the error
};

// Takes the target.
void gauge_open(struct gauge *gauge, struct gauge_kit *kit, struct target *target);
void gauge_close(struct gauge *gauge);

// Renews the readings. This and gauge_stack() may pin the calling thread to the target's CPU.
enum gauge_state gauge_poll(struct gauge *gauge, struct error *err);

// More about the last poll, for an event. Each fails if it cannot be had.

const struct stack *gauge_stack(struct gauge *gauge);

// Fills in the sizes of `heap`.
bool gauge_read_heap(struct gauge *gauge);

bool gauge_read_uri(struct gauge *gauge, struct buffer *uri);
