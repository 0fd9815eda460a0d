// One watched process or thread: when its readings make an event, and its trace.
//
// An episode lasts from the poll at which any trigger holds until the one at which none does.
#pragma once

#include "cmd/php-watch/describe.h"
#include "cmd/php-watch/descriptors.h"
#include "cmd/php-watch/event_queue.h"
#include "libcommon/heap/moment/moment_watch.h"

// What all workers share.
struct worker_context {
	const struct options *opts;
	struct monitor_context monitors;
	struct quota quota;
	struct event_queue *events;
	struct recorder *recorder;
	struct background_sampler *sampler;
	struct descriptors descriptors;
	uint64_t unsampled_count;     // of the workers that --before has had to do without
	struct moment_watch *moments; // or NULL
	bool has_breakpoints;         // or has tried to, in any process
	uint64_t unarmed_count;       // of the workers in which that failed
	uint64_t limit_error_count;
};

enum worker_breakpoints {
	BREAKPOINTS_WANTED,
	BREAKPOINTS_SET,
	BREAKPOINTS_SET_AS_TRACER, // so that nothing else can pause it
	BREAKPOINTS_NEVER,
};

struct worker {
	struct worker_context *shared;
	struct monitor monitor;
	enum monitor_state state;
	struct error *failure;      // with MONITOR_FAILED
	struct cooldown *cooldowns; // one for each trigger
	enum worker_breakpoints breakpoints;
	trigger_set holding;
	trigger_set episode;       // all that have held in it
	bool is_announced;         // an event has told of the episode
	bool has_fired;            // and was within the limits
	bool is_parked;            // its process is, between our calls: see process_park()
	bool was_unsampled;        // --before has had to do without it
	struct watch_event *event; // of this poll, until it is acted on

	struct sample_history *history; // while it is sampled
	struct trace *trace;            // while it has one
	bool is_sampled_for_trace;      // and not for --before
};

enum departure {
	DEPARTURE_GONE,    // the process is
	DEPARTURE_STOPPED, // we are
};

// Takes the target. If there are no descriptors for it, it has failed from the start.
struct worker *worker_new(struct worker_context *shared, struct target *target);

// Around any use of its process.
void worker_unpark(const struct worker *worker);
void worker_park(const struct worker *worker);

// Reads, and may pin the calling thread. What follows from that waits for worker_act().
void worker_poll(struct worker *worker);

// These two start threads: call them at ordinary priority, on any CPU.

void worker_act(struct worker *worker);

// Ends its episode and its trace, and frees it.
void worker_leave(struct worker *worker, enum departure departure);

// Whether a firing of its still awaits the end of the episode.
bool worker_awaits_exit(const struct worker *worker);
