// The samples on each line of the file that a key is in.
#pragma once

#include "cmd/rbt-explore/lens.h"

struct tallied_line {
	int64_t number;
	struct figures figures; // of every function on the line
	uint32_t key;           // the heaviest of them, at the lens's detail
	uint64_t key_weight;
	bool is_of_function; // that of the key which was asked for
};

// All zeros has no file.
struct line_tally {
	const struct frame *place;  // the key's heaviest file and line; NULL if it has no samples
	struct tallied_line *lines; // those with samples, in order
	size_t count;
	size_t capacity;
};

void line_tally_count(struct line_tally *tally, struct lens *lens, uint32_t key);
