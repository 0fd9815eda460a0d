#include "libcommon/native/instruction.h"

#include "libcommon/native/machine.h"
#include "libcommon/space/space.h"

enum {
	MAX_LENGTH = 15,
	REX_WIDE = 8,
	REX_REG = 4,
	REX_BASE = 1,
};

// What follows each opcode:
//     .  nothing              m  an operand          ?  unknown, or a prefix out of place
//     b  a byte               B  an operand and a byte
//     z  2 or 4 bytes         Z  an operand and 2 or 4 bytes
//     v  2, 4 or 8 bytes      t  an operand, and for `test` a constant
//     r  a byte of distance   R  4 bytes of distance
static const char one_byte_forms[] = "mmmmbz??mmmmbz??"
				     "mmmmbz??mmmmbz??"
				     "mmmmbz??mmmmbz??"
				     "mmmmbz??mmmmbz??"
				     "????????????????"
				     "................"
				     "???m????zZbB????"
				     "rrrrrrrrrrrrrrrr"
				     "BZ?Bmmmmmmmm?m??"
				     "..........??..??"
				     "????....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BB?.??BZ?.??.???"
				     "mmmm????mmmmmmmm"
				     "????????RR?r????"
				     "????..tt..??..mm";
// After 0x0f.
static const char two_byte_forms[] = "?????.?????.?m??"
				     "mmmmmmmmmmmmmmmm"
				     "????????mmmmmmmm"
				     "????????????????"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.????mmmm"
				     "RRRRRRRRRRRRRRRR"
				     "mmmmmmmmmmmmmmmm"
				     "??.mBm?????mBmmm"
				     "mm?m??mmm?Bmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmm?";

struct opcode {
	const uint8_t *at; // its last byte
	uint8_t map;       // 0 for one byte; 1 after 0x0f, 2 after 0x0f 0x38, 3 after 0x0f 0x3a
	uint8_t rex;
	bool is_short; // it works on 16 bits
};

static bool is_prefix(uint8_t byte)
{
	return byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte);
}

static struct opcode find_opcode(const uint8_t *code)
{
	struct opcode op = {.at = code};
	for (; op.at < code + MAX_LENGTH && is_prefix(*op.at); op.at++)
		op.is_short |= *op.at == 0x66;
	if ((*op.at & 0xf0) == 0x40)
		op.rex = *op.at++;
	const uint8_t *at = op.at;
	if (at[0] == 0x0f) {
		op.map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
		op.at += op.map == 1 ? 1 : 2;
	} else if (at[0] == 0xc5) { // VEX, in two bytes
		op.map = 1;
		op.at += 2;
	} else if (at[0] == 0xc4 && at[1] & 0x1f) { // in three
		op.map = at[1] & 0x1f;
		op.at += 3;
	} else if (at[0] == 0x62 && at[1] & 0x0f) { // EVEX
		op.map = at[1] & 0x0f;
		op.at += 4;
	}
	return op;
}

static int form_of(struct opcode op)
{
	return op.map == 0   ? one_byte_forms[*op.at]
	       : op.map == 1 ? two_byte_forms[*op.at]
	       : op.map == 2 ? 'm'
	       : op.map == 3 ? 'B'
	                     : '?';
}

// Of what follows the opcode.
static size_t tail_length(struct opcode op, int form)
{
	const size_t operand = machine_operand_length(op.at[1], op.at[2]);
	const size_t constant = op.is_short && !(op.rex & REX_WIDE) ? 2 : 4;
	switch (form) {
	case 'b':
	case 'r':
		return 1;
	case 'R':
		return 4;
	case 'z':
		return constant;
	case 'v':
		return op.rex & REX_WIDE ? 8 : constant;
	case 'm':
		return operand;
	case 'B':
		return operand + 1;
	case 'Z':
		return operand + constant;
	case 't':
		return operand + (op.at[1] & 0x30 ? 0 : *op.at & 1 ? constant : 1);
	default:
		return 0;
	}
}

static enum instruction_kind kind_of(struct opcode op, int form)
{
	const uint8_t byte = *op.at, extension = op.at[1] >> 3 & 7;
	const bool has_distance = form == 'r' || form == 'R';
	if (form == '?' || (has_distance && op.is_short && !(op.rex & REX_WIDE)))
		return INSTRUCTION_UNKNOWN;
	if (op.map != 0)
		return has_distance                  ? INSTRUCTION_BRANCH
		       : op.map == 1 && byte == 0x0b ? INSTRUCTION_TRAP
		                                     : INSTRUCTION_PLAIN;
	if (has_distance)
		return byte == 0xe8  ? INSTRUCTION_CALL
		       : byte > 0xe8 ? INSTRUCTION_JUMP
		                     : INSTRUCTION_BRANCH;
	return byte == 0xc3                     ? INSTRUCTION_RETURN
	       : byte == 0xcc || byte == 0xf4   ? INSTRUCTION_TRAP
	       : byte == 0xff && extension == 4 ? INSTRUCTION_INDIRECT_JUMP
	       : (byte & 0xf8) == 0x50          ? INSTRUCTION_PUSH
	                                        : INSTRUCTION_PLAIN;
}

static uint16_t register_bit(uint8_t low_bits, bool is_high)
{
	return (uint16_t)(1 << ((low_bits & 7) + 8 * is_high));
}

static uint16_t written_by(struct opcode op)
{
	const uint8_t operand = op.at[1];
	const uint16_t base = operand >> 6 == 3 ? register_bit(operand, op.rex & REX_BASE) : 0;
	if (op.map != 0) // a nop, or endbr64
		return op.map == 1 && (*op.at == 0x1f || (*op.at == 0x1e && operand == 0xfa))
		               ? 0
		               : WRITES_ANY_REGISTER;
	if ((*op.at & 0xf8) == 0xb8) // mov of a constant
		return register_bit(*op.at, op.rex & REX_BASE);
	switch (*op.at) {
	case 0x39: // cmp
	case 0x3b:
	case 0x85: // test
		return 0;
	case 0x8b: // mov
	case 0x8d: // lea
		return register_bit(operand >> 3, op.rex & REX_REG);
	case 0x81: // with a constant, of which the last kind is cmp
	case 0x83:
		return (operand & 0x38) == 0x38 ? 0 : base;
	case 0x31: // xor
	case 0x89: // mov
		return base;
	default:
		return WRITES_ANY_REGISTER;
	}
}

struct instruction instruction_decode(const uint8_t code[INSTRUCTION_ROOM])
{
	const struct opcode op = find_opcode(code);
	const int form = form_of(op);
	const size_t length = (size_t)(op.at + 1 - code) + tail_length(op, form);
	return (struct instruction){
		.kind = length <= MAX_LENGTH ? kind_of(op, form) : INSTRUCTION_UNKNOWN,
		.length = (uint32_t)length,
		.distance = form == 'r'   ? (int8_t)op.at[1]
	                    : form == 'R' ? (int32_t)field_u32(op.at, 1)
	                                  : 0,
		.written = written_by(op),
	};
}
