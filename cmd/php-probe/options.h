#pragma once

#include "cmd/php-probe/probes.h"
#include "libcommon/base/pattern.h"
#include "libcommon/process/selector.h"

#define DEFAULT_WINDOW_TEXT "10 s"

enum mode {
	MODE_EVENTS,
	MODE_COUNT,
	MODE_STACKS,
	// These two use the allocator's functions, and not the static probes.
	MODE_ALLOCATED,
	MODE_LIVE,
};

struct options {
	enum mode mode;
	probe_set probes;
	bool is_quiet;
	bool lists;
	bool is_json;
	bool with_malloc;
	struct pattern *function; // or NULL
	// Exactly one of these two is set.
	struct process_choice processes;
	char *const *operands; // the command, or the file to list

	const char *output_path;
	int64_t duration_ns; // 0 for no limit
	bool has_default_window;
	int64_t max_pause_ns; // 0 to go by the size of the heap
	uint64_t limit;       // of lines or samples
	size_t top;
	uint32_t buffer_size;
	uint32_t max_overhead; // in percent of max_execution_time; 0 for any
};

// Exits on bad usage.
struct options probe_options_parse(int argc, char **argv);
void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)
