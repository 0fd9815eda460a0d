// heap-dump --when: waiting for the moment, and copying PHP there.
#pragma once

#include "cmd/heap-dump/options.h"

struct wait_result {
	struct heap_capture *capture; // or NULL
	enum moment_kind kind;        // of that
	uint64_t peak;                // with MOMENT_EXIT
	uint64_t usage;               // likewise
	struct moment_totals totals;
	pid_t command; // for the caller to wait for; 0 if none runs
};

// Call it before anything is opened: the program may go on in another process.
bool waiting_prepare(struct options *opts, struct error *err);

// Fails unless there is a capture. The error's code is ENODATA if the moment never came.
bool waiting_run(const struct options *opts, struct wait_result *result, struct error *err);

// Adds where in its run the process was.
void waiting_describe(const struct options *opts, const struct wait_result *result,
                      struct buffer *line);
