// Tells which request each sample belongs to, and gives all of a request's samples one route.
//
// A request is one of these:
//   - of an FPM worker, what its scoreboard says. That also has its true start and duration.
//   - under another server, what PHP's start stamp says, or without one the URI and the idle ticks.
//   - in a long-running worker, one run of a function that a `request` or `job` row names.
//
// A framework knows the route only some way into a request. So samples hold their request while
// they wait in the source's order, and are given its route as they leave.
#pragma once

#include "libcommon/kernel/exact/exact.h"
#include "libcommon/sampler/target_reader.h"
#include "libcommon/target/known_routes.h"
#include "libcommon/target/scoreboard.h"

struct tracked_request;

// Times are monotonic, unless they are in microseconds.
struct request_tracker {
	// Set these; zeros do for the rest.
	int64_t period_ns;
	uint32_t max_depth; // of the stacks
	const int64_t *unix_offset_ns;
	// Is told of a request whose true duration has become known, after its samples.
	void (*end)(void *context, const struct target *target, struct tracked_request *request,
	            int64_t duration_ns, int64_t end_ns);
	void *context;

	struct range last_board;
	struct known_routes known;
	struct buffer route;
};

// Sets the target's `scoreboard` and `worker`.
void request_tracker_add(struct request_tracker *tracker, struct target *target);
void request_tracker_remove(struct request_tracker *tracker, struct target *target);

// The start of the scoreboard that it is on, or 0.
remote_addr worker_board(const struct worker_requests *worker);

// For each target's samples, in order of time. NULL if it belongs to no request. The result lasts
// until the next call for that target, or else for as long as it is held.
struct tracked_request *request_tracker_place(struct request_tracker *tracker,
                                              struct target *target, const struct stack_read *read,
                                              int64_t time_ns);

// The target was running no PHP code.
void request_tracker_note_idle(struct request_tracker *tracker, const struct target *target);

// From a source that tells of every change which it finds as the worker leaves its CPU. The
// scoreboard is otherwise read from here.
void request_tracker_note_progress(struct request_tracker *tracker, const struct target *target,
                                   const struct fpm_progress *progress);

void request_tracker_free(struct request_tracker *tracker);

void tracked_request_hold(struct tracked_request *request);
void tracked_request_drop(struct tracked_request *request);

// Whether its samples should still wait for a better route.
bool tracked_request_is_awaited(const struct tracked_request *request, int64_t now_ns);

// Whether others may run in its thread before it ends.
bool tracked_request_is_in_coroutine(const struct tracked_request *request);

// For exact_name_request().
struct sampled_request tracked_request_at(const struct tracked_request *request, int64_t time_ns);

// For a sample or a record that is about to be written. From now on its start stays the same. The
// route lasts until the next call to the tracker.
struct served_request request_tracker_settle(struct request_tracker *tracker,
                                             struct tracked_request *request);
