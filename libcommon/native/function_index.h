// Where a file's functions start. A stripped file still lists that in .eh_frame_hdr, beside where
// each one's unwinding entry is. Addresses here are the file's own.
#pragma once

#include "libcommon/base/str.h"
#include "libcommon/native/cfi.h"

// All zeros is empty.
struct function_index {
	struct str rows;
	uint64_t base;
};

// The result needs `elf`.
struct function_index function_index_read(Elf *elf);

// Of the last function that starts at or before the address, or 0.
uint64_t function_index_start(const struct function_index *index, uint64_t addr);

// Of the first that starts after it, or UINT64_MAX.
uint64_t function_index_next_start(const struct function_index *index, uint64_t addr);

// Where the compiler has moved that function's unlikely paths, or 0.
uint64_t function_index_cold_part(const struct function_index *index, struct cfi *cfi,
                                  uint64_t start);
