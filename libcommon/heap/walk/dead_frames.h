// The frames that a fatal error left behind, before they are linked: see dead_stack.h.
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"
#include "libcommon/zend/interpreter.h"

// A call by name has its frame's size compiled in. Opcache may shrink the function afterwards and
// leave that figure as it was, and the JIT goes by the function again.
enum frame_sizing {
	SIZE_AS_COMPILED,
	SIZE_BY_FUNCTION,
};

struct dead_frame {
	remote_addr addr;
	remote_addr caller;    // if it is pending, the pending call before it
	remote_addr last_call; // the innermost of its own pending calls, or 0
	bool is_called_from_c;
	bool is_pending; // its arguments were still being worked out
};

// Its frame is not on the VM stack.
struct running_generator {
	remote_addr resumer; // first, since they are sorted by it
	remote_addr frame;
	remote_addr placeholder; // for those that wait on it with `yield from`, or 0
};

// All zeros is empty.
struct dead_frames {
	struct dead_frame *items; // from the bottom of the VM stack
	size_t count;
	size_t capacity;
	enum frame_sizing sizing;
	struct table by_address;
	struct table pending; // of struct pending_call
	struct arena arena;
	uint64_t ops_read;
	struct running_generator *generators;
	size_t generator_count;
	size_t generator_capacity;
};

// False if the frames do not fill the VM stack exactly.
bool dead_frames_read(struct dead_frames *frames, const struct interpreter *php,
                      enum frame_sizing sizing);

bool dead_frames_have(const struct dead_frames *frames, remote_addr addr);

void dead_frames_free(struct dead_frames *frames);
DEFINE_AUTO_VALUE(struct dead_frames, dead_frames_free)

bool dead_class_is(const struct interpreter *php, remote_addr class, struct str name);
