// Trace files, and the thread that creates and writes them, so that a slow disk holds up neither
// the polling nor the sampling.
//
// A trace is written in place: it can be read as it grows, and outlasts a kill. Any thread may call
// these, and none waits for the disk.
#pragma once

#include "cmd/php-watch/options.h"
#include "cmd/php-watch/sample_tables.h"

enum {
	TRACE_DESCRIPTORS = 2, // the file and its folder
};

// Adds 1 to the eventfd whenever a trace reaches another stage.
struct trace_writer *trace_writer_start(const struct options *opts, int wake_fd, struct error *err);

// Every trace must have been ended. This does wait for the disk.
void trace_writer_finish(struct trace_writer *writer);

enum trace_stage {
	TRACE_ORDERED,
	TRACE_REFUSED, // no file could be made; this stage is its last
	TRACE_OPEN,
	TRACE_CLOSED,
};

// A sample, the end of a request, or a sample after which its request ended.
struct trace_sample {
	struct sample_tables *tables; // that the stack and all texts are in
	const struct stack *stack;    // NULL for an end alone
	struct str uri;
	struct served_request served; // all zeros outside a request
	struct call call;
	int64_t time_us;
	uint64_t duration_us; // of the request if it has ended, and otherwise 0
	enum sample_state state;
	bool has_coroutines;
};

struct trace_outcome {
	enum trace_stage stage;
	struct str path;             // empty unless it has been open
	const struct error *failure; // why it was refused, or is closed short; or NULL
	uint64_t sample_count;       // once it is closed
	uint64_t lost_count;         // likewise: samples that there was no room to keep waiting
};

struct trace *trace_begin(struct trace_writer *writer, const struct target *target);
void trace_add(struct trace *trace, const struct trace_sample *sample);

// Once for each trace, whatever its stage. No sample may follow.
void trace_end(struct trace *trace);

// As it is at one moment. It points into the trace.
struct trace_outcome trace_outcome(const struct trace *trace);

// A trace is freed when trace_begin()'s caller, and each who shared it, has released it.
struct trace *trace_share(struct trace *trace);
void trace_release(struct trace *trace);
