// Room for a copy of a process's memory: in our own memory up to a bound, and past that in a
// local file that has no name. Once written, all of it reads as one run of bytes.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/error.h"
#include "libcommon/cli/progress.h"

enum {
	STORE_STEP = 1 << 20, // the bound is a multiple of this
};

struct store {
	char *bytes;
	uint64_t bound; // offsets from here on are in the file
	uint64_t size;
	int spill_fd; // -1 until it is needed
	const char *spill_folder;
};

struct store store_make(uint64_t max_memory);

// Grows to at least `size` bytes. They may move, and what they held may be lost.
bool store_reserve(struct store *store, uint64_t size, struct error *err);

// Has the kernel supply the memory now: a copy into fresh pages runs at a third of the speed.
void store_prefault(const struct store *store, struct progress *progress);

// Writes at an offset that is past the bound. Threads may do so at once. Returns an errno value.
int store_spill(const struct store *store, uint64_t offset, const char *bytes, size_t len);

// For a failure of the above. Returns false.
bool store_explain_spill(const struct store *store, int cause, struct error *err);

// Ends the writing, and makes the file's part readable through `bytes`.
bool store_seal(struct store *store, struct error *err);

void store_free(struct store *store);
