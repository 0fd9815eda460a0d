#include "libcommon/native/code_flow.h"

#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/native/debug_file.h"
#include "libcommon/native/instruction.h"

enum {
	MAX_INSTRUCTIONS = 8192,
	MAX_ENTRY_BYTES = 160,
	END_BRANCH_BYTES = 4,
	R14_AND_R15 = 0xc000,
};

bool code_addrs_has(const struct code_addrs *addrs, uint64_t addr)
{
	for (size_t i = addrs->count; i-- > 0;)
		if (addrs->items[i] == addr)
			return true;
	return false;
}

static void add_once(struct code_addrs *addrs, uint64_t addr)
{
	if (!code_addrs_has(addrs, addr))
		APPEND(addrs, addr);
}

// From the file, since a process may have breakpoints in its copy.
static struct instruction read_instruction(const struct code_reader *code, uint64_t addr)
{
	uint8_t bytes[INSTRUCTION_ROOM] = {0};
	const uint64_t offset = elf_offset_of(code->elf, addr);
	const ssize_t got = offset ? pread(code->fd, bytes, sizeof(bytes), (off_t)offset) : 0;
	const struct instruction instruction = instruction_decode(bytes);
	return instruction.length <= got ? instruction : (struct instruction){0};
}

static bool is_stub(const struct code_reader *code, uint64_t addr)
{
	const struct instruction first = read_instruction(code, addr);
	return first.kind == INSTRUCTION_INDIRECT_JUMP ||
	       (first.length == END_BRANCH_BYTES && !first.written &&
	        read_instruction(code, addr + first.length).kind == INSTRUCTION_INDIRECT_JUMP);
}

struct search {
	const struct code_reader *code;
	enum flow_reach reach;
	struct code_flow *flow;
	struct code_addrs waiting;
	struct code_addrs seen;
};

static void note_target(struct search *search, uint64_t at, struct instruction instruction)
{
	const struct function_index *index = &search->code->index;
	const uint64_t target = at + instruction.length + (uint64_t)instruction.distance;
	const bool is_call = instruction.kind == INSTRUCTION_CALL;
	const bool is_own = function_index_start(index, target) == function_index_start(index, at);
	if (!is_own && is_stub(search->code, target)) {
		if (instruction.kind == INSTRUCTION_JUMP)
			add_once(&search->flow->stub_jumps, at);
	} else if (!is_call && (is_own || search->reach == FLOW_WITH_HANDOVERS)) {
		APPEND(&search->waiting, target);
	} else {
		add_once(&search->flow->callees, target);
	}
}

// A call that never returns can be a function's last instruction. Only padding follows it.
static bool follow_run(struct search *search, uint64_t at)
{
	const uint64_t end = function_index_next_start(&search->code->index, at);
	while (at < end && !code_addrs_has(&search->seen, at)) {
		APPEND(&search->seen, at);
		const struct instruction instruction = read_instruction(search->code, at);
		const enum instruction_kind kind = instruction.kind;
		if (kind == INSTRUCTION_UNKNOWN || search->seen.count > MAX_INSTRUCTIONS)
			return false;
		if (kind == INSTRUCTION_RETURN)
			add_once(&search->flow->returns, at);
		if (kind == INSTRUCTION_CALL || kind == INSTRUCTION_BRANCH ||
		    kind == INSTRUCTION_JUMP)
			note_target(search, at, instruction);
		if (kind == INSTRUCTION_RETURN || kind == INSTRUCTION_TRAP ||
		    kind == INSTRUCTION_JUMP || kind == INSTRUCTION_INDIRECT_JUMP)
			break;
		at += instruction.length;
	}
	return true;
}

bool code_flow_follow(const struct code_reader *code, uint64_t start, enum flow_reach reach,
                      struct code_flow *flow)
{
	if (!function_index_start(&code->index, start))
		return false;
	struct search search = {.code = code, .reach = reach, .flow = flow};
	bool ok = follow_run(&search, start);
	while (ok && search.waiting.count > 0)
		ok = follow_run(&search, search.waiting.items[--search.waiting.count]);
	free(search.waiting.items);
	free(search.seen.items);
	return ok;
}

void code_flow_free(struct code_flow *flow)
{
	free(flow->returns.items);
	free(flow->stub_jumps.items);
	free(flow->callees.items);
	*flow = (struct code_flow){0};
}

uint64_t code_flow_find_entry(const struct code_reader *code, uint64_t start,
                              uint32_t argument_count)
{
	static const uint8_t arguments[] = {7, 6, 2, 1}; // rdi, rsi, rdx and rcx
	uint32_t needed = R14_AND_R15;
	for (size_t i = 0; i < MIN(argument_count, ARRAY_LENGTH(arguments)); i++)
		needed |= 1U << arguments[i];
	for (uint64_t at = start; at < start + MAX_ENTRY_BYTES;) {
		const struct instruction instruction = read_instruction(code, at);
		const enum instruction_kind kind = instruction.kind;
		if (kind == INSTRUCTION_PUSH || kind == INSTRUCTION_CALL ||
		    kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_JUMP)
			return at;
		if (kind != INSTRUCTION_PLAIN || instruction.written & needed)
			break;
		at += instruction.length;
	}
	return start;
}
