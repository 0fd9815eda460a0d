// The bottom of a Swoole coroutine's VM stack.
//
// Swoole gives each coroutine a VM stack of its own, leaves room for one frame at its start, and
// puts a zeroed frame after that: the base. Only its function is set. Its place tells it from a
// fiber's base, which is at the very start, and from memory that only happens to be zeros.
#pragma once

#include "libcommon/zend/interpreter.h"
#include "libcommon/zend/layout/abi.h"

// From the start of the first page.
size_t coroutine_base_offset(const struct layout *layout);

// From the start of that page to the end of the base.
size_t coroutine_bottom_size(const struct layout *layout);

// Whether a coroutine's first page starts at `page`. `bottom` is a copy of that many bytes of it.
bool coroutine_starts_at(const struct layout *layout, remote_addr page, const char *bottom);

// The same, where the base is known to be zeros but for its function.
bool coroutine_page_fits(const struct layout *layout, remote_addr page, struct php_block header);

// The start of Swoole's PHPContext, where it keeps the executor's state while another one runs.
// Swoole's list of these is a C++ container, so they are found by shape among PHP's allocations.
struct coroutine_context {
	remote_addr bailout; // on the coroutine's C stack
	remote_addr top;
	remote_addr end;
	remote_addr page;
	uint64_t page_size;
	remote_addr innermost;
};

enum {
	COROUTINE_MIN_CONTEXT_SIZE = 128,
	COROUTINE_MAX_CONTEXT_SIZE = 1024,
};

// Where the first page would start, going by the outermost of its frames; 0 if it is no context.
// Adds the frames that it went through to `depth`, which starts as 0.
remote_addr coroutine_first_page(const struct interpreter *php,
                                 const struct coroutine_context *context, uint32_t *depth);
