// Where glibc's malloc keeps its memory. Its records are private and libc is usually stripped, so
// they are recognised by their shape.
#pragma once

#include "libcommon/space/ranges.h"

enum {
	CHUNK_HEADER_SIZE = 16, // the size of the chunk before, if that is free, and then its own
	CHUNK_SIZE_AT = 8,
	CHUNK_ALIGNMENT = 16,
	CHUNK_LEAST_SIZE = 32,
	// In the low bits of a size.
	CHUNK_FOLLOWS_USED = 1,
	CHUNK_IS_MAPPED = 2,
	CHUNK_FLAGS = 7,
	FAST_BIN_COUNT = 10,
};

enum malloc_outcome {
	MALLOC_READ,
	MALLOC_NOT_IN_USE, // no arena of glibc's has any memory
	MALLOC_NOT_IN_DUMP,
	MALLOC_UNREADABLE, // caught at work, damaged, or set up in a way that we do not know
};

enum stretch_kind {
	STRETCH_CURRENT, // ends with its arena's top chunk, which is free
	STRETCH_FULL,    // an earlier one of a thread's arena, which ends with a size of 0
	STRETCH_MAPPED,  // one large chunk, with a mapping of its own
};

// Chunks that lie end to end.
struct malloc_stretch {
	remote_addr start;
	remote_addr end;
	enum stretch_kind kind;
};

// All zeros is empty.
struct malloc_arenas {
	struct malloc_stretch *items; // by address, without overlap
	size_t count;
	size_t capacity;
	remote_addr *fast_bins; // where each arena has its FAST_BIN_COUNT lists, if this glibc does
	size_t fast_bin_count;
	size_t fast_bin_capacity;
	uint64_t system_bytes; // all that malloc has from the kernel
};

// The space must be a snapshot. `php_heap` is memory that is known not to be malloc's.
enum malloc_outcome malloc_arenas_find(struct malloc_arenas *arenas, struct space *space,
                                       const struct mapping_list *mappings,
                                       struct ranges *php_heap);

// Adds the pages of the snapshot that are in no stretch, and not in `php_heap`.
void malloc_arenas_add_rest(const struct malloc_arenas *arenas, const struct space *space,
                            struct ranges *php_heap, struct ranges *into);

void malloc_arenas_free(struct malloc_arenas *arenas);
DEFINE_AUTO_VALUE(struct malloc_arenas, malloc_arenas_free)
