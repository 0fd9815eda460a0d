// Following the instructions of an x86-64 function in a stripped file, from its start along every
// branch, to find where it returns and what it calls.
//
// A breakpoint inside an instruction would be fatal. So an instruction whose length is not certain
// fails the whole search. Addresses are the file's own.
#pragma once

#include "libcommon/native/function_edges.h"

struct code_reader {
	int fd;
	Elf *elf;
	struct function_index index;
};

// All zeros is empty.
struct code_flow {
	struct code_addrs returns;
	struct code_addrs stub_jumps; // which hand over to another file's function
	struct code_addrs callees; // in this file; also what it jumps to, unless that is followed
};

enum flow_reach {
	FLOW_OWN_CODE,
	FLOW_WITH_HANDOVERS, // and the functions and cold parts that it jumps to
};

// Adds to `flow`. False if there is no function there, or an instruction is not known.
bool code_flow_follow(const struct code_reader *code, uint64_t start, enum flow_reach reach,
                      struct code_flow *flow);

void code_flow_free(struct code_flow *flow);
DEFINE_AUTO_VALUE(struct code_flow, code_flow_free)

// As function_find_entry(), but the first `argument_count` arguments are still in their registers
// there, and so are r14 and r15.
uint64_t code_flow_find_entry(const struct code_reader *code, uint64_t start,
                              uint32_t argument_count);

bool code_addrs_has(const struct code_addrs *addrs, uint64_t addr);
