// Reading the inputs into a store, with turns for the user interface in between.
//
// A pipe is read as it fills. A lone file is read to its end and then watched: when it changes it
// is read afresh, and followed for as long as it keeps growing.
#pragma once

#include <sys/stat.h>

#include "formats/trace_input.h"
#include "libcommon/trace/trace_store.h"

enum loader_state {
	LOADER_READING, // what is there already
	LOADER_LIVE,
	LOADER_ENDED,
};

// Set the first four, and leave the rest zero.
struct trace_loader {
	struct trace_store *store;
	struct trace_input_options input;
	// Returns when `fd`, unless it is -1, can be read, after `timeout_ms`, or earlier. False
	// ends the run.
	bool (*run_ui)(void *context, int fd, int timeout_ms);
	void *context;

	enum loader_state state;
	bool has_failed;
	struct error notice; // the fault, or else what was passed over; may be empty

	bool is_watched;
	bool is_following;
	bool is_rewritten;
	bool has_quit;
	bool has_shown;
	bool has_said_waiting;
	struct stat seen; // the watched file, before the last read
	int64_t started_ns;
	int64_t load_ns; // how long it took to catch up with the file
	int64_t ui_due_ns;
};

// Returns when `run_ui` says so, or sooner if there will never be anything to show. Fails if the
// input had a fault.
bool loader_run(struct trace_loader *loader, struct error *err);
