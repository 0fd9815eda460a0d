// The call stack at a fatal error, seen from a shutdown function.
//
// PHP jumps out of the script without unwinding it. It forgets the innermost frame, but leaves all
// of them on the VM stack, and puts a shutdown function's frames on top. So the frames are not
// searched for: they are read off from the bottom, each by its size, and must end exactly where the
// living ones begin. The error's file and line then confirm the innermost.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/zend/interpreter.h"

// All zeros is empty.
struct dead_stack {
	remote_addr *frames; // outermost first, with the placeholders of `yield from`
	size_t count;
	size_t capacity;
	// The error was in a fiber, whose frames PHP has freed, or in the compiler.
	bool lacks_inner_end;
};

// False, and the stack is empty, if the frames do not add up or do not end at that place.
bool dead_stack_recover(struct dead_stack *stack, const struct interpreter *php, struct str file,
                        uint64_t line);

DEFINE_ARRAY_OWNER(struct dead_stack, frames, dead_stack_free)
