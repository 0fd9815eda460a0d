// The C stack of whoever started or resumed a running fiber.
#pragma once

#include "libcommon/zend/stack/stack_reader.h"

// Whether the PHP frame is the one under all those of a fiber. The next is its resumer's.
static inline bool fiber_has_base_at(const struct stack_reader *reader, size_t index)
{
	return stack_reader_call(reader, index).site->function->is_nameless_built_in;
}

// Where that resumer's C stack probably was left, or 0. Unwinding it will tell.
remote_addr fiber_find_resumer_stack(const struct interpreter *php,
                                     const struct stack_reader *reader, size_t base_index);
