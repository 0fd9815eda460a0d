#include "libcommon/native/function_edges.h"

#include <unistd.h>

#include "libcommon/base/buffer.h"
#include "libcommon/native/debug_file.h"
#include "libcommon/space/space.h"

enum {
	MAX_FUNCTION_BYTES = 256 * 1024,
	MAX_ENTRY_BYTES = 160,
	MAX_HANDOVERS = 4,
	// Zeros after the code, so that no instruction need be checked for being whole.
	PADDING = 16,
};

// Of x86-64.
enum opcode {
	OP_TWO_BYTES = 0x0f,
	OP_PUSH = 0x50,
	OP_POP = 0x58,
	OP_FS = 0x64,
	OP_SHORT_BRANCH = 0x70,
	OP_LONG_BRANCH = 0x80, // as a second byte
	OP_LOAD_CONSTANT = 0xb8,
	OP_LEAVE = 0xc9,
	OP_CALL = 0xe8,
	OP_JUMP = 0xe9,
	OP_SHORT_JUMP = 0xeb,
	REX = 0x40,
	REX_WIDE = 0x48,
};

// A function, or its cold part.
struct code_part {
	uint64_t start;
	const uint8_t *bytes;
	size_t len;
};

struct code_file code_file_open(int fd)
{
	elf_version(EV_CURRENT);
	struct code_file file = {.fd = fd, .elf = elf_begin(fd, ELF_C_READ, NULL)};
	GElf_Ehdr header;
	if (file.elf && gelf_getehdr(file.elf, &header) && header.e_machine == EM_X86_64) {
		file.cfi = cfi_open(file.elf);
		file.index = function_index_read(file.elf);
		routines_add_symbols(&file.routines, file.elf);
		routines_sort(&file.routines);
	}
	return file;
}

void code_file_close(struct code_file *file)
{
	if (file->cfi)
		cfi_close(file->cfi);
	routines_free(&file->routines);
	elf_end(file->elf);
	close(file->fd);
}

static bool is_function(const struct code_file *file, uint64_t addr)
{
	return file->cfi && addr && function_index_start(&file->index, addr) == addr;
}

// From the file, since a process may have breakpoints in its copy.
static struct code_part read_part(const struct code_file *file, uint64_t start,
                                  struct buffer *storage)
{
	const size_t most =
		MIN(function_index_next_start(&file->index, start) - start, MAX_FUNCTION_BYTES);
	size_t len = 0;
	for (struct unwind_rule rule;
	     len < most && cfi_find_rule(file->cfi, start + len, &rule) && rule.length > 0;)
		len = MIN(len + rule.length, most);
	uint8_t *bytes = memset(buffer_reserve(storage, len + PADDING), 0, len + PADDING);
	const uint64_t offset = elf_offset_of(file->elf, start);
	const bool is_read = offset && pread(file->fd, bytes, len, (off_t)offset) == (ssize_t)len;
	return (struct code_part){start, bytes, is_read ? len : 0};
}

static bool is_branch(const uint8_t *op)
{
	return (op[0] & 0xf0) == OP_SHORT_BRANCH ||
	       (op[0] == OP_TWO_BYTES && (op[1] & 0xf0) == OP_LONG_BRANCH);
}

static bool is_emulated(const uint8_t *op)
{
	return is_branch(op) || op[0] == OP_CALL || op[0] == OP_JUMP || op[0] == OP_SHORT_JUMP ||
	       (op[op[0] == (REX | 1)] & 0xf8) == OP_PUSH;
}

// Of a move, a comparison or simple arithmetic. 0 for any other instruction.
static size_t plain_length(const uint8_t *code)
{
	if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) // endbr64
		return 4;
	const uint8_t *op = code + (*code == OP_FS);
	const bool is_wide = (*op & 0xf8) == REX_WIDE;
	op += (*op & 0xf0) == REX;
	const size_t head = (size_t)(op - code) + 1;
	if ((*op & 0xf8) == OP_LOAD_CONSTANT)
		return head + (is_wide ? 8 : 4);
	const size_t operand = machine_operand_length(op[1], op[2]);
	switch (*op) {
	case 0x31: // xor
	case 0x39: // cmp
	case 0x3b:
	case 0x85: // test
	case 0x89: // mov
	case 0x8b:
	case 0x8d: // lea
		return head + operand;
	case 0x80: // with a constant
	case 0x83:
		return head + operand + 1;
	case 0x81:
		return head + operand + 4;
	case 0xc6: // mov of a constant, unless it begins or aborts a transaction
	case 0xc7:
		return op[1] & 0x38 ? 0 : head + operand + (*op == 0xc6 ? 1 : 4);
	default:
		return 0;
	}
}

// The first instruction from that one on which is not plain.
static size_t skip_plain(const struct code_part *part, size_t at)
{
	const size_t end = MIN(part->len, at + MAX_ENTRY_BYTES);
	for (size_t length; at < end && (length = plain_length(part->bytes + at));)
		at += length;
	return MIN(at, part->len);
}

uint64_t function_find_entry(const struct code_file *file, uint64_t start)
{
	if (!is_function(file, start))
		return start;
	AUTO(buffer_free) struct buffer storage = {0};
	const struct code_part part = read_part(file, start, &storage);
	const size_t at = skip_plain(&part, 0);
	return at < part.len && is_emulated(part.bytes + at) ? start + at : start;
}

// GCC's stack protector subtracts, or once xored, its secret at %fs:0x28 just before each epilogue,
// and branches. Returns whether every such check was found to have its branch.
static bool add_protector_branches(const struct code_part *part, struct code_addrs *exits)
{
	const struct str secret = STR("\x25\x28\0\0\0");
	const size_t known = exits->count;
	for (size_t at = 0; at < part->len; at++) {
		const uint8_t *op = part->bytes + at;
		if (op[0] != OP_FS || (op[1] & 0xfb) != REX_WIDE ||
		    (op[2] != 0x2b && op[2] != 0x33) || (op[3] & 0xc7) != 4 ||
		    memcmp(op + 4, secret.data, secret.len) != 0)
			continue;
		const size_t branch = skip_plain(part, at + 4 + secret.len);
		if (!is_branch(part->bytes + branch)) {
			exits->count = known;
			return false;
		}
		APPEND(exits, part->start + branch);
	}
	return exits->count > known;
}

// Whether the code before that place ends with a pop, a leave, or an addition to the stack pointer.
static bool follows_epilogue(const struct code_part *part, size_t at)
{
	const uint8_t *op = part->bytes + at;
	return (op[-1] & 0xf8) == OP_POP || op[-1] == OP_LEAVE ||
	       (at >= 4 && memcmp(op - 4, "\x48\x83\xc4", 3) == 0) ||
	       (at >= 7 && memcmp(op - 7, "\x48\x81\xc4", 3) == 0);
}

// A library reaches even its own exported functions through a stub, which jumps to the address in
// a slot. Returns the function for which that slot is filled, or 0.
static uint64_t follow_stub(const struct code_file *file, uint64_t stub)
{
	uint8_t bytes[PADDING];
	const uint64_t offset = elf_offset_of(file->elf, stub);
	if (!offset || pread(file->fd, bytes, sizeof(bytes), (off_t)offset) != sizeof(bytes))
		return 0;
	const uint8_t *jump = memmem(bytes, sizeof(bytes) / 2, "\xff\x25", 2);
	if (!jump)
		return 0;
	const uint64_t slot =
		stub + (uint64_t)(jump + 6 - bytes) + (uint64_t)(int32_t)field_u32(jump, 2);
	const struct str slots = elf_named_section(file->elf, ".rela.plt", NULL);
	const struct str symbols = elf_named_section(file->elf, ".dynsym", NULL);
	for (size_t at = 0; at + sizeof(Elf64_Rela) <= slots.len; at += sizeof(Elf64_Rela)) {
		const uint64_t info = field_u64(slots.data, at + offsetof(Elf64_Rela, r_info));
		const uint64_t symbol = ELF64_R_SYM(info) * sizeof(Elf64_Sym);
		if (field_u64(slots.data, at) == slot && symbol + sizeof(Elf64_Sym) <= symbols.len)
			return field_u64(symbols.data, symbol + offsetof(Elf64_Sym, st_value));
	}
	return 0;
}

// What PHP's engine exports only frees, assigns or complains, and runs far too often for a probe.
static bool is_engine_helper(const struct code_file *file, uint64_t addr)
{
	static const char *const prefixes[] = {"zend_", "_", "zval_", "rc_", "gc_"};
	const struct routine *routine = routines_before(&file->routines, addr);
	for (size_t i = 0; routine && routine->start == addr && i < ARRAY_LENGTH(prefixes); i++)
		if (str_starts_with(str_from(routine->name), str_from(prefixes[i])))
			return !str_starts_with(str_from(routine->name), STR("_php_"));
	return false;
}

// The other function to which a jump at that place would hand its work, or 0.
static uint64_t jump_target(const struct code_file *file, const struct code_part *part, size_t at)
{
	const uint8_t *op = part->bytes + at;
	if (op[0] != OP_JUMP && op[0] != OP_SHORT_JUMP)
		return 0;
	uint64_t target = part->start + at +
	                  (uint64_t)(op[0] == OP_JUMP ? 5 + (int64_t)(int32_t)field_u32(op, 1)
	                                              : 2 + (int8_t)op[1]);
	if (target - part->start < part->len)
		return 0;
	if (!is_function(file, target))
		target = follow_stub(file, target);
	return is_function(file, target) && !is_engine_helper(file, target) ? target : 0;
}

static void add_once(struct code_addrs *addrs, uint64_t addr)
{
	for (size_t i = 0; i < addrs->count; i++)
		if (addrs->items[i] == addr)
			return;
	APPEND(addrs, addr);
}

// Where the unwinding table says that the frame is gone, the next instruction returns or jumps.
static void add_exits_of_part(const struct code_file *file, uint64_t start,
                              struct code_addrs *exits, struct code_addrs *functions)
{
	AUTO(buffer_free) struct buffer storage = {0};
	const struct code_part part = read_part(file, start, &storage);
	const bool is_protected = add_protector_branches(&part, exits);
	bool had_frame = false;
	struct unwind_rule rule;
	for (size_t at = 0; at < part.len && cfi_find_rule(file->cfi, start + at, &rule);
	     at += rule.length) {
		const bool has_frame = rule.cfa.base != machine.stack_pointer ||
		                       rule.cfa.offset != sizeof(uint64_t);
		if (had_frame && !has_frame && !is_protected && follows_epilogue(&part, at))
			APPEND(exits, start + at);
		had_frame = has_frame;
		// Any byte may be tried: by chance it hardly leads to the very start of a function,
		// and that would only cost a probe.
		for (size_t i = at; !has_frame && i < MIN(at + rule.length, part.len); i++) {
			const uint64_t target = jump_target(file, &part, i);
			if (target)
				add_once(functions, target);
		}
	}
}

void function_find_exits(const struct code_file *file, uint64_t start, struct code_addrs *exits)
{
	struct code_addrs functions = {0};
	if (is_function(file, start))
		APPEND(&functions, start);
	for (size_t i = 0; i < functions.count && i <= MAX_HANDOVERS; i++) {
		const uint64_t function = functions.items[i];
		const uint64_t cold = function_index_cold_part(&file->index, file->cfi, function);
		add_exits_of_part(file, function, exits, &functions);
		if (cold)
			add_exits_of_part(file, cold, exits, &functions);
	}
	free(functions.items);
}
