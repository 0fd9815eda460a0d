// Whether one frame can have called another. A stack that changed while it was read joins frames
// that never were together, and most such joints fail this test.
#pragma once

#include "libcommon/zend/stack/resolver.h"

enum fit_test {
	FIT_BY_OPCODE, // the caller stands on a call of the right kind; costs no read
	FIT_BY_NAME,   // and, where the call spells out a name, the callee has it
};

struct call_end {
	const struct vm_frame *frame;
	struct op_site *site;
};

bool call_fits(struct resolver *resolver, struct call_end caller, struct call_end callee,
               enum fit_test test);

// A call's instructions nest like brackets: one pushes its frame, and a later one enters it,
// or makes a closure of it.
bool opcode_begins_call(const struct layout *layout, uint8_t opcode);
bool opcode_makes_call(const struct layout *layout, uint8_t opcode);
bool opcode_ends_call(const struct layout *layout, uint8_t opcode);
