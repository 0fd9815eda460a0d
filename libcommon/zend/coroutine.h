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
