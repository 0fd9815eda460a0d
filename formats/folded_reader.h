// Reads folded stacks: lines of "OUTER;...;INNER WEIGHT", with a whole number for a weight.
#pragma once

#include "libcommon/base/input.h"
#include "libcommon/profile/call_tree.h"

// Whether the text is folded stacks, and not a trace. Takes nothing from the input.
bool folded_detect(struct input *input);

// Set `paths`, and leave the rest zero. One reader may read several inputs.
struct folded_reader {
	struct call_paths *paths;
	uint64_t skipped_lines;
	struct string_table stacks; // each is the bytes of a path's name ids, and has its index
	uint32_t *scratch_ids;
	size_t scratch_capacity;
};

// Adds the whole input to the paths, which nothing else adds to. A fault is left in the input.
void folded_read(struct folded_reader *reader, struct input *input);

void folded_reader_free(struct folded_reader *reader);
DEFINE_AUTO_VALUE(struct folded_reader, folded_reader_free)
