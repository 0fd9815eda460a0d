// The report of --count.
#pragma once

#include "cmd/php-probe/probe_records.h"
#include "libcommon/cli/text_page.h"
#include "libcommon/kernel/function_table.h"

struct probed_function {
	struct named_function named;
	bool is_chosen; // by --function
	// Summed over threads and processes.
	struct call_totals sum;
	uint64_t unfinished;
};

// Those that were chosen. All zeros is empty.
struct called_functions {
	struct probed_function **items;
	size_t count;
	size_t capacity;
};

// Calls that are still open count as having run until `ended_ns`.
void counts_add_totals(struct called_functions *called, struct probed_function *function,
                       const struct call_totals *totals, int64_t ended_ns);

// Puts most calls first. Returns the sum of calls.
uint64_t counts_rank(struct called_functions *called);

// Why the counts may be too low.
struct count_gaps {
	uint64_t lost_events;
	size_t late_processes;
	size_t detached_processes; // to keep within max_execution_time
	bool has_refused_processes;
};

void counts_add_text(struct text_page *page, const struct called_functions *ranked, size_t top,
                     struct count_gaps gaps);
void counts_add_json(struct buffer *out, const struct called_functions *ranked, size_t top,
                     struct count_gaps gaps);
