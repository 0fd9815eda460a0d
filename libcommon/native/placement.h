// Where PHP's frames lie among the C frames of the same instant.
//
// Calls from PHP to PHP take no C frame. A call from C marks its PHP frame ZEND_CALL_TOP, and
// enters execute_ex anew. So the marks cut PHP's stack into runs, and each run belongs just inside
// one frame of execute_ex. A run that has none, such as a built-in function that C has called,
// belongs just inside the function that made the call.
#pragma once

#include "libcommon/native/unwind.h"
#include "libcommon/zend/stack/stack_reader.h"

#define PLACEMENT_NONE SIZE_MAX

struct php_run {
	remote_addr addr;   // of the marked frame, which is its outermost
	uint32_t depth_end; // the frames of the PHP stack before this one are in it, or inside it
	bool needs_vm;
	bool is_generator;
	size_t c_frame; // the one that it is just inside, or PLACEMENT_NONE
};

// All zeros is ready for use.
struct frame_placement {
	struct php_run *runs; // innermost first, and their C frames likewise
	size_t count;
	size_t capacity;
	size_t next_call; // the first of PHP's calls that is on another C stack
	bool is_in_fiber; // whose callers are on another C stack, and in no run
	bool has_c_root;  // the C stack was followed to its end
};

// Places the calls from `first_call` to the base of their fiber.
// `reader` has given its stack, or is NULL if no PHP code is running.
void placement_find(struct frame_placement *placement, const struct stack_reader *reader,
                    size_t first_call, const struct layout *layout, const struct c_stack *stack,
                    const struct stack_copy *copy);
