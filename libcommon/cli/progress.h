// A percentage on standard error, for work that turns out to be long. It is shown only on a
// terminal, and wiped at the end. All zeros shows nothing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	const char *name;
	uint64_t done;
	uint64_t total; // 0 if nothing is to be shown
	int64_t next_ns;
	bool shown;
};

// `name` must outlive the progress.
struct progress progress_start(const char *name, uint64_t total);
void progress_advance(struct progress *progress, uint64_t amount);
void progress_end(struct progress *progress);
