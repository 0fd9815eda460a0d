// What unwinding needs to know of the processor that we, and so the target, run on.
// Registers go by their DWARF numbers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MACHINE_REGISTER_COUNT = 32,
	MACHINE_MAX_KEPT = 12,
	MACHINE_CALL_BYTES = 8,
	MACHINE_PROLOGUE_BYTES = 96,
};

struct machine {
	uint16_t elf_machine; // 0 if this processor has no table
	uint8_t stack_pointer;
	uint8_t return_address;
	uint8_t program_counter;
	// Those that a caller gets back, the return address among them.
	uint8_t kept[MACHINE_MAX_KEPT];
	uint8_t kept_count;
	// Where each is among the words of NT_PRSTATUS.
	uint8_t kernel_word[MACHINE_REGISTER_COUNT + 1];
	uint32_t red_zone; // bytes below the stack pointer that may be in use
	// A switch of fibers leaves its return address so far below the stack pointer to restore.
	uint32_t switch_return_depth;
	uint64_t address_mask; // takes the signature off a return address

	// Whether the code ends with a call.
	bool (*ends_in_call)(const uint8_t code[MACHINE_CALL_BYTES]);
	// The stack that a function takes after it has saved registers. NULL if it cannot be told.
	uint32_t (*local_bytes)(const uint8_t prologue[MACHINE_PROLOGUE_BYTES]);
};

extern const struct machine machine;

// Of an x86-64 instruction's register or memory operand, from the two bytes after its opcode.
size_t machine_operand_length(uint8_t modrm, uint8_t sib);

struct native_registers {
	uint64_t pc;
	uint64_t values[MACHINE_REGISTER_COUNT];
	uint32_t known; // a bit for each value
};

static inline void registers_set(struct native_registers *registers, uint8_t number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1U << number;
}

static inline bool registers_has(const struct native_registers *registers, uint8_t number)
{
	return registers->known >> number & 1;
}
