// Room for a copy of a process's memory: in our own memory up to a bound, and past that in a
// local file that has no name. Once written, all of it reads as one run of bytes.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/error.h"
#include "libcommon/cli/progress.h"

enum {
	COPY_BUFFER_STEP = 1 << 20, // the bound is a multiple of this
};

struct copy_buffer {
	char *bytes;
	uint64_t bound; // offsets from here on are in the file
	uint64_t size;
	int spill_fd; // -1 until it is needed
	const char *spill_folder;
};

struct copy_buffer copy_buffer_make(uint64_t max_memory);

// Grows to at least `size` bytes. They may move, and what they held may be lost.
bool copy_buffer_reserve(struct copy_buffer *buffer, uint64_t size, struct error *err);

// Has the kernel supply the memory now: a copy into fresh pages runs at a third of the speed.
void copy_buffer_prefault(const struct copy_buffer *buffer, struct progress *progress);

// Writes at an offset that is past the bound. Threads may do so at once. Returns an errno value.
int copy_buffer_spill(const struct copy_buffer *buffer, uint64_t offset, const char *bytes,
                      size_t len);

// For a failure of the above. Returns false.
bool copy_buffer_explain_spill(const struct copy_buffer *buffer, int cause, struct error *err);

// Ends the writing, and makes the file's part readable through `bytes`.
bool copy_buffer_seal(struct copy_buffer *buffer, struct error *err);

void copy_buffer_free(struct copy_buffer *buffer);
