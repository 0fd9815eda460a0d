#include "libcommon/native/machine.h"

#include <elf.h>

#include "libcommon/space/space.h"

size_t machine_operand_length(uint8_t modrm, uint8_t sib)
{
	const uint8_t mode = modrm >> 6, base = modrm & 7;
	if (mode == 3)
		return 1;
	const bool has_sib = base == 4;
	const bool has_no_base = mode == 0 && (has_sib ? sib & 7 : base) == 5;
	return 1U + has_sib + (mode == 2 || has_no_base ? 4U : mode);
}

#if defined(__x86_64__)

static bool ends_in_call(const uint8_t code[MACHINE_CALL_BYTES])
{
	for (size_t length = 2; length < MACHINE_CALL_BYTES; length++) {
		const uint8_t *op = code + MACHINE_CALL_BYTES - length;
		if (op[0] == 0xff && (op[1] >> 3 & 7) == 2 &&
		    machine_operand_length(op[1], length > 2 ? op[2] : 0) + 1 == length)
			return true;
	}
	return code[MACHINE_CALL_BYTES - 5] == 0xe8;
}

// Looks for `sub $N, %rsp`. With stack clash protection there is one for each page first.
static uint32_t local_bytes(const uint8_t prologue[MACHINE_PROLOGUE_BYTES])
{
	uint32_t total = 0;
	for (const uint8_t *op = prologue; op + 7 <= prologue + MACHINE_PROLOGUE_BYTES; op++) {
		if (op[0] != 0x48 || (op[1] != 0x81 && op[1] != 0x83) || op[2] != 0xec)
			continue;
		const uint32_t size = op[1] == 0x83 ? op[3] : field_u32(op, 3);
		total += size;
		if (size != 4096)
			break;
	}
	return total;
}

const struct machine machine = {
	.elf_machine = EM_X86_64,
	.stack_pointer = 7,
	.return_address = 16,
	.program_counter = 16,
	.kept = {3, 6, 12, 13, 14, 15, 16},
	.kept_count = 7,
	.kernel_word = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16},
	.red_zone = 128,
	.switch_return_depth = 8,
	.address_mask = UINT64_MAX,
	.ends_in_call = ends_in_call,
	.local_bytes = local_bytes,
};

#elif defined(__aarch64__)

// BL, or BLR with or without authentication.
static bool ends_in_call(const uint8_t code[MACHINE_CALL_BYTES])
{
	const uint32_t op = field_u32(code, MACHINE_CALL_BYTES - 4);
	return (op & 0xfc000000) == 0x94000000 || (op & 0xfefff000) == 0xd63f0000;
}

const struct machine machine = {
	.elf_machine = EM_AARCH64,
	.stack_pointer = 31,
	.return_address = 30,
	.program_counter = 32,
	.kept = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30},
	.kept_count = 12,
	.kernel_word = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                        17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
	.switch_return_depth = 24,
	.address_mask = (UINT64_C(1) << 48) - 1,
	.ends_in_call = ends_in_call,
};

#else

const struct machine machine = {0};

#endif
