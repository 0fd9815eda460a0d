// One name for the same function in two profiles, though its folder, its line or PHP's way of
// naming closures has changed. The name is the later profile's.
#pragma once

#include "libcommon/trace/diff/moved_folders.h"

enum when {
	BEFORE,
	AFTER,
	WHEN_COUNT,
};

struct pairing {
	struct string_table names;
	uint32_t *name_ids[WHEN_COUNT]; // by frame id
	struct moved_folders folders;
	size_t moved_count; // functions that were paired with one on another line
};

// The profiles have the same view, which keeps the files of all frames. They outlive the pairing.
struct pairing pairing_make(const struct profile *before, const struct profile *after);

void pairing_free(struct pairing *pairing);
