// One worker's requests as the probes show them, with their runs of calls, until they are written.
//
// A server's request has probes at its edges. A job, or a request in a long-running worker, is a
// run of a PHP function, where no probe can go: it is known only by the calls that are made in it,
// or by its samples.
//
// A request is held for a while after its end, so that its samples can be given its id and route.
#pragma once

#include "libcommon/kernel/exact/exact.h"
#include "libcommon/kernel/exact/frame_map.h"
#include "libcommon/kernel/exact/runs.h"
#include "libcommon/kernel/exact/shared.h"
#include "libcommon/kernel/exact/stack_places.h"
#include "libcommon/target/known_routes.h"

// Times are monotonic.
struct probed_request {
	struct runs runs;
	uint32_t open_calls; // the caller counts them; they keep it from being written
	// The rest is this module's.
	struct served_request served; // without its route
	struct buffer method;
	struct buffer uri;
	struct buffer route;
	uint64_t application;
	int64_t first_ns;
	int64_t last_ns;
	struct record end;
	uint64_t frame; // of a run, as is the next
	uint64_t identity;
	bool is_final; // the probes have seen its framework declare the route
	bool is_over;
	bool is_whole; // they have seen it from its beginning to its end
	bool is_sampled;
};

// What all workers share. Set the first two; zeros do for the rest.
struct request_context {
	bool with_pid;
	int64_t unix_offset_ns;
	bool has_lost; // some event of some worker
	struct exact_sink sink;
	struct known_routes known;
	struct buffer route;
	struct template_cache *templates;
};

// Set the first two; zeros do for the rest.
struct probed_requests {
	struct request_context *context;
	pid_t pid;
	bool has_lost;
	bool has_missed_beginning; // of the server's request, or the script, that is under way
	bool is_server;
	int64_t counted_ns; // since when, at the latest; its owner may set this too
	int64_t first_event_ns;
	int64_t last_event_ns;
	int64_t written_ns; // the end of the last that was
	uint64_t application;
	struct probed_request outside; // has the calls that belong to no request
	struct probed_request *current;
	struct frame_map coroutines;
	struct {
		struct probed_request **items; // in the order of their first events
		size_t count;
		size_t capacity;
	} held;
	// At each frame, the last run that only samples have shown. It counts as over until it
	// calls.
	struct frame_map without_calls;
};

// One event that has a stack.
struct sighted_event {
	const struct rule_sight *sight;
	const struct stack_place *place;
	int64_t time_ns;
};

void probed_requests_begin(struct probed_requests *requests, const struct rule_sight *sight,
                           int64_t time_ns, bool is_late);
void probed_requests_end(struct probed_requests *requests, const struct request_end_event *event,
                         int64_t time_ns);

// What it belongs to, which may be `outside`. NULL in a server's request that began unseen.
struct probed_request *probed_requests_place(struct probed_requests *requests,
                                             const struct sighted_event *seen);

// As exact_name_request().
bool probed_requests_name(struct probed_requests *requests, const struct sampled_request *sampled,
                          struct served_request *served);

// Writes the requests that ended before that time, and the runs that began before it.
void probed_requests_write(struct probed_requests *requests, int64_t until_ns);

// There will be no more events, so what is under way is not whole.
void probed_requests_close(struct probed_requests *requests);

// Writes all that is left, and frees it. No call may be open.
void probed_requests_finish(struct probed_requests *requests);
