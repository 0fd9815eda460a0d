// Makes one process's events into calls, and gives those to its requests.
#pragma once

#include "libcommon/kernel/exact/call_place.h"
#include "libcommon/kernel/exact/requests.h"
#include "libcommon/kernel/exact/searched_struct.h"

// What all workers share. Set the first five; zeros do for the rest.
struct worker_context {
	const struct rules *rules;
	int facts_fd;
	int64_t clock_offset_ns; // from the kernel's monotonic clock to ours
	struct request_context requests;
	struct call_placer placer;
	struct stack_places places;
	struct sight_builder builder;
	struct buffer text;
};

// Set the first two, and those of `requests`; zeros do for the rest.
struct probed_worker {
	struct worker_context *context;
	uint32_t attachment_id;
	struct probed_requests requests;
	struct frame_map open_calls;
	// The call that has met an exit, and may meet another; or NULL.
	struct open_call *ending;
	// Of the last built-in that a client written in PHP used.
	uint64_t client_call;
	bool has_client_written; // in that call
	bool is_client_writing;
	struct table statements;
	struct arena statement_texts;
	struct searched_struct searched;
	uint32_t failed_searches;
	int64_t closed_ns; // or 0
};

void probed_worker_take(struct probed_worker *worker, const struct event_head *event, size_t size);

// Its probes are gone. The calls that are still open are not counted.
void probed_worker_close(struct probed_worker *worker, int64_t now_ns);

// Writes all that is left, and frees it.
void probed_worker_finish(struct probed_worker *worker);
