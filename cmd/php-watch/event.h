// One event: what was seen, what is to be done about it, and how that went.
#pragma once

#include <sys/types.h>

#include "cmd/php-watch/action.h"
#include "libcommon/base/error.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/target/request_clock.h"
#include "libcommon/trace/sample.h"

enum event_kind {
	EVENT_ENTER,
	EVENT_REPEAT,
	EVENT_EXIT,
};

enum skip_reason {
	SKIP_NONE,
	SKIP_LIMIT,
	SKIP_DISK,
	SKIP_BUSY,
	SKIP_ENDED,
	SKIP_STOPPED,
	SKIP_FAILURE,
};

struct skip {
	enum skip_reason reason;
	struct buffer message;
};

struct watch_event {
	struct watch_event *next; // for whoever queues it
	enum event_kind kind;
	const char *cause; // of an exit
	pid_t pid;
	pid_t tid;
	bool is_of_thread;
	int64_t time_ns; // Unix time

	struct buffer trigger_names; // with commas between
	struct buffer triggers_json; // an array
	struct buffer stack_json;    // an array, or empty
	bool has_heap;
	uint64_t usage;
	uint64_t peak;
	uint64_t real_usage;
	uint64_t rss;       // 0 if it is not known
	bool is_of_request; // none of its triggers can outlast `request`
	bool has_uri;
	struct buffer uri;
	struct request_clock request;
	struct buffer route; // empty if it is not known
	enum sample_state state;
	enum call_kind call_kind;
	struct buffer call_target;

	action_set actions; // those that were not skipped
	struct skip skips[ACTION_COUNT];
	struct moment *moment; // or NULL; holds the process until the dump has it
	struct dump_job *dump; // while it is being taken
	struct buffer dump_path;
	int64_t pause_ns;
	struct trace *trace;       // until it is open
	struct trace *ended_trace; // until it is closed
	struct buffer trace_path;  // of the one that began or is running
	struct buffer ended_trace_path;
	uint64_t trace_samples; // of the one that ended
	uint64_t trace_losses;  // likewise
	uint64_t events_lost;   // since php-watch began
};

const char *event_kind_name(enum event_kind kind);

// Takes the action out of the event's set.
void event_skip(struct watch_event *event, enum action action, enum skip_reason reason,
                const char *message);

// The same, with the reason that the error's code stands for.
void event_fail(struct watch_event *event, enum action action, const struct error *cause);

// For an action whose file was not ready when we had to end.
void event_skip_unfinished(struct watch_event *event, enum action action);

// Whether a trace that it tells of is still to be opened, or closed.
bool event_awaits_trace(const struct watch_event *event);

// Takes what it needs from its traces, as they are now, and lets go of them.
void event_collect_traces(struct watch_event *event);

// Adds "KIND TARGET", or nothing if it was in no call.
void event_add_call(const struct watch_event *event, struct buffer *out);

// These add a whole line.
void event_add_json(const struct watch_event *event, struct buffer *out);
void event_add_text(const struct watch_event *event, struct buffer *out);

void event_free(struct watch_event *event);
