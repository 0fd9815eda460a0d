// Finds a variable that is not exported, from the machine code of a small function that reads it.
//
// This is no disassembler, and may list an address that the function never reads. The caller
// checks what it gets against another function, and against live data.
#pragma once

#include "libcommon/space/space.h"

enum instruction_set {
	INSTRUCTIONS_X86_64,
	INSTRUCTIONS_AARCH64,
	INSTRUCTION_SET_COUNT,
};

enum {
	ACCESSOR_MAX_CODE = 96,
	ACCESSOR_MAX_WORDS = 8,
};

// The fixed addresses that it loads from.
struct accessor_loads {
	remote_addr first;                     // of any size, or 0
	remote_addr first_byte;                // or 0
	remote_addr words[ACCESSOR_MAX_WORDS]; // of 4 or 8 bytes, in the code's order
	size_t word_count;
};

// `code` is a copy of what lies at `addr`.
struct accessor_loads accessor_decode(enum instruction_set set, struct str code, remote_addr addr);

// What a function returns that only returns a number from 1 to 15; or 0.
uint32_t accessor_small_constant(enum instruction_set set, struct str code);
