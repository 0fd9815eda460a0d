// Measures one PHP process or thread, and tells which triggers hold.
//
// It reads only what the triggers need. A reading that may be torn decides nothing.
#pragma once

#include "cmd/php-watch/options.h"
#include "libcommon/sampler/engine.h"
#include "libcommon/target/request_clock.h"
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

// What all monitors share.
struct monitor_context {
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

void monitor_context_init(struct monitor_context *shared, const struct options *opts);

// Between polls: it ends the life of every stack.
void monitor_context_bound(struct monitor_context *shared);

struct monitor {
	struct monitor_context *shared;
	struct target *target;
	struct reading *readings; // one for each trigger
	uint64_t failed_size;     // set for a poll of one that is held at a memory_limit error
	int64_t polled_ns;
	bool is_running;                // PHP code, at the last poll
	bool has_request;               // `clock` is of the last poll
	bool has_heap;                  // the sizes in `heap` are too
	const struct stack *stack;      // of the last poll, or NULL
	const struct rule_sight *sight; // with the stack; it may still be NULL
	enum sample_state state;        // likewise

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

enum monitor_state {
	MONITOR_READ,
	MONITOR_GONE,   // the process has ended, or run another program
	MONITOR_FAILED, // see the error
};

// Takes the target.
void monitor_open(struct monitor *monitor, struct monitor_context *shared, struct target *target);
void monitor_close(struct monitor *monitor);

// Unless it was said of any process before, or this one has ended.
void monitor_warn_once(const struct monitor *monitor, bool *has_warned, const char *message);

// Renews the readings. This and monitor_stack() may pin the calling thread to the target's CPU.
enum monitor_state monitor_poll(struct monitor *monitor, struct error *err);

// More about the last poll, for an event. Each fails if it cannot be had.

const struct stack *monitor_stack(struct monitor *monitor);

// Fills in the sizes of `heap`.
bool monitor_read_heap(struct monitor *monitor);

// Whether it is still in the request of the last poll, as far as that can be told.
bool monitor_has_same_request(const struct monitor *monitor);

bool monitor_read_uri(struct monitor *monitor, struct buffer *uri);
