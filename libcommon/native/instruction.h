// The length of an x86-64 instruction, and where control goes after it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	// More than any has, so that its parts need not be checked for being there.
	INSTRUCTION_ROOM = 32,
	WRITES_ANY_REGISTER = 0xffff,
};

enum instruction_kind {
	INSTRUCTION_UNKNOWN,
	INSTRUCTION_PLAIN, // a call through a pointer too
	INSTRUCTION_PUSH,  // of a register
	INSTRUCTION_CALL,
	INSTRUCTION_BRANCH,
	INSTRUCTION_JUMP,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_RETURN,
	INSTRUCTION_TRAP,
};

struct instruction {
	enum instruction_kind kind;
	uint32_t length;
	int64_t distance; // of a call's, branch's or jump's target, from the next instruction
	// A bit for each general register that it may change, by the processor's numbers. It is
	// exact only for moves, comparisons and simple arithmetic.
	uint16_t written;
};

// Knows what compilers write for ordinary C, up to AVX-512.
struct instruction instruction_decode(const uint8_t code[INSTRUCTION_ROOM]);
