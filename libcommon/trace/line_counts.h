// The samples on each line of the file that a key is in.
#pragma once

#include "libcommon/trace/selection.h"

struct counted_line {
	int64_t number;
	struct figures figures; // of every function on the line
	uint32_t key;           // the heaviest of them, at the selection's detail
	bool is_of_function;    // that of the key which was asked for
};

// All zeros has no file.
struct line_counts {
	const struct frame *place;  // the key's heaviest file and line; NULL if it has no samples
	struct counted_line *lines; // those with samples, in order
	size_t count;
	size_t capacity;
};

void line_counts_update(struct line_counts *counts, struct trace_selection *selection,
                        uint32_t key);
