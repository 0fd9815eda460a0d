// The report of --count.
#pragma once

#include "cmd/php-probe/functions.h"
#include "libcommon/cli/text_page.h"

// Calls that are still open count as having run until `ended_ns`.
void counts_add_tally(struct function *function, const struct tally *tally, int64_t ended_ns);

// Leaves only the chosen functions that were called, most calls first. Returns the sum of calls.
uint64_t counts_rank(struct functions *functions);

// Why the counts may be too low.
struct count_gaps {
	uint64_t lost_events;
	size_t late_processes;
	size_t detached_processes; // to keep within max_execution_time
	bool has_refused_processes;
};

void counts_add_text(struct text_page *page, const struct functions *ranked, size_t top,
                     struct count_gaps gaps);
void counts_add_json(struct buffer *out, const struct functions *ranked, size_t top,
                     struct count_gaps gaps);
