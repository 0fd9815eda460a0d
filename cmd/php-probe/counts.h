// The report of --count.
#pragma once

#include "cmd/php-probe/function_table.h"
#include "libcommon/cli/text_page.h"

// Calls that are still open count as having run until `ended_ns`.
void counts_add_totals(struct named_function *function, const struct call_totals *totals,
                       int64_t ended_ns);

// Leaves only the chosen functions that were called, most calls first. Returns the sum of calls.
uint64_t counts_rank(struct function_table *functions);

// Why the counts may be too low.
struct count_gaps {
	uint64_t lost_events;
	size_t late_processes;
	size_t detached_processes; // to keep within max_execution_time
	bool has_refused_processes;
};

void counts_add_text(struct text_page *page, const struct function_table *ranked, size_t top,
                     struct count_gaps gaps);
void counts_add_json(struct buffer *out, const struct function_table *ranked, size_t top,
                     struct count_gaps gaps);
