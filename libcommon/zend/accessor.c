#include "libcommon/zend/accessor.h"

enum x86_byte {
	X86_ADD = 0x03,
	X86_ESCAPE = 0x0f,
	X86_MOVSXD = 0x63,
	X86_MOV_BYTE = 0x8a,
	X86_MOV = 0x8b,
	X86_MOVZX_BYTE = 0xb6, // after X86_ESCAPE
	X86_SET_RESULT = 0xb8, // mov $N, %eax
	// In the byte after the opcode: the operand is at a distance from the next instruction.
	X86_MODE_MASK = 0xc7,
	X86_MODE_RELATIVE = 0x05,
};

enum arm_operation {
	ARM_OTHER,
	ARM_ADR,
	ARM_ADRP,
	ARM_ADD,
	ARM_LOAD,
	ARM_RET,
};

enum {
	ARM_REGISTER_COUNT = 32,
	ARM_PAGE_SIZE = 4096,
	ARM_SET_RESULT = 0x52800000, // mov w0, #0
	// A stack protector may first load 40, the offset of its canary.
	MAX_SMALL_CONSTANT = 15,
};

static void add_load(struct accessor_loads *loads, remote_addr addr, bool is_byte)
{
	if (!loads->first)
		loads->first = addr;
	if (is_byte && !loads->first_byte)
		loads->first_byte = addr;
	else if (!is_byte && loads->word_count < ACCESSOR_MAX_WORDS)
		loads->words[loads->word_count++] = addr;
}

// Tries every byte as an opcode, which passes over endbr64, stack protectors and prefixes alike.
static struct accessor_loads decode_x86(struct str code, remote_addr addr)
{
	struct accessor_loads loads = {0};
	const uint8_t *bytes = (const uint8_t *)code.data;
	const size_t length = 2 + sizeof(int32_t);
	for (size_t i = 0; i + length <= code.len; i++) {
		const uint8_t opcode = bytes[i];
		const bool is_byte = opcode == X86_MOV_BYTE || (opcode == X86_MOVZX_BYTE && i > 0 &&
		                                                bytes[i - 1] == X86_ESCAPE);
		const bool is_word = opcode == X86_MOV || opcode == X86_ADD || opcode == X86_MOVSXD;
		if ((is_byte || is_word) && (bytes[i + 1] & X86_MODE_MASK) == X86_MODE_RELATIVE) {
			const int32_t distance = (int32_t)field_u32(bytes, i + 2);
			add_load(&loads, addr + i + length + (uint64_t)distance, is_byte);
		}
	}
	return loads;
}

static uint32_t bits(uint32_t instruction, uint32_t lowest, uint32_t count)
{
	return instruction >> lowest & ((1U << count) - 1);
}

static enum arm_operation arm_operation_of(uint32_t instruction)
{
	static const struct {
		uint32_t mask;
		uint32_t value;
		enum arm_operation operation;
	} forms[] = {
		{0x9f000000, 0x10000000, ARM_ADR},  // adr Xd, label
		{0x9f000000, 0x90000000, ARM_ADRP}, // adrp Xd, page
		{0xffc00000, 0x91000000, ARM_ADD},  // add Xd, Xn, #offset
		{0x3fc00000, 0x39400000, ARM_LOAD}, // ldrb or ldr Rd, [Xn, #offset]
		{0xffc00000, 0xb9800000, ARM_LOAD}, // ldrsw Xd, [Xn, #offset]
		{0xffffffff, 0xd65f03c0, ARM_RET},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(forms); i++)
		if ((instruction & forms[i].mask) == forms[i].value)
			return forms[i].operation;
	return ARM_OTHER;
}

// Of adr and adrp: 21 bits with a sign, in two pieces.
static uint64_t arm_distance(uint32_t instruction)
{
	const uint64_t sign = 1U << 20;
	return ((bits(instruction, 5, 19) << 2 | bits(instruction, 29, 2)) ^ sign) - sign;
}

// An address is built in steps, so this follows the registers that hold one. 0 is unknown.
static struct accessor_loads decode_arm(struct str code, remote_addr addr)
{
	struct accessor_loads loads = {0};
	remote_addr registers[ARM_REGISTER_COUNT] = {0};
	for (size_t i = 0; i + sizeof(uint32_t) <= code.len; i += sizeof(uint32_t)) {
		const uint32_t instruction = field_u32(code.data, i);
		const remote_addr here = addr + i;
		const remote_addr base = registers[bits(instruction, 5, 5)];
		const uint64_t offset = bits(instruction, 10, 12);
		const uint32_t size_shift = bits(instruction, 30, 2);
		remote_addr *result = &registers[bits(instruction, 0, 5)];
		switch (arm_operation_of(instruction)) {
		case ARM_ADR:
			*result = here + arm_distance(instruction);
			break;
		case ARM_ADRP:
			*result =
				(here / ARM_PAGE_SIZE + arm_distance(instruction)) * ARM_PAGE_SIZE;
			break;
		case ARM_ADD:
			*result = base ? base + offset : 0;
			break;
		case ARM_LOAD:
			if (base)
				add_load(&loads, base + (offset << size_shift), size_shift == 0);
			*result = 0;
			break;
		case ARM_RET:
			return loads;
		case ARM_OTHER:
			break;
		}
	}
	return loads;
}

struct accessor_loads accessor_decode(enum instruction_set set, struct str code, remote_addr addr)
{
	return set == INSTRUCTIONS_X86_64 ? decode_x86(code, addr) : decode_arm(code, addr);
}

uint32_t accessor_small_constant(enum instruction_set set, struct str code)
{
	const bool is_x86 = set == INSTRUCTIONS_X86_64;
	for (size_t i = is_x86; i + sizeof(uint32_t) <= code.len; i += is_x86 ? 1 : 4) {
		const uint32_t word = field_u32(code.data, i);
		const uint32_t value = is_x86 ? word : bits(word, 5, 16);
		const bool sets_result = is_x86 ? (uint8_t)code.data[i - 1] == X86_SET_RESULT
		                                : word == (ARM_SET_RESULT | value << 5);
		if (sets_result && value >= 1 && value <= MAX_SMALL_CONSTANT)
			return value;
	}
	return 0;
}
