// Walks a copy of a C stack from the innermost frame outwards, and stops rather than guess.
#pragma once

#include "libcommon/native/code_map.h"
#include "libcommon/native/stack_copy.h"

struct c_frame {
	remote_addr pc;
	remote_addr sp;
	bool is_return;
	enum code_role role;
	const struct code_region *region;
	struct code_place *place; // NULL in generated code, or a file that cannot be read
};

enum unwind_end {
	UNWIND_WHOLE,
	UNWIND_NO_RULE, // in a file, at code that has none; so ends the stack of a fiber
	UNWIND_STUCK,
};

// All zeros is ready for use.
struct c_stack {
	struct c_frame *frames; // innermost first
	size_t count;
	size_t capacity;
	enum unwind_end end;
};

// The frames last until the map is refreshed or its modules are trimmed.
void unwind(struct c_stack *stack, const struct stack_copy *copy, struct code_map *map);
