// The resolver's functions: what lies at a frame's `func`, and what to call it.
#pragma once

#include "libcommon/zend/stack/resolver.h"

// Marks of a function that PHP may free before the request ends: on its frame, and on itself.

static inline uint32_t functions_passing_call_info(const struct layout *layout)
{
	return layout->call_code | layout->call_closure | layout->call_dynamic;
}

static inline uint32_t functions_passing_flags(const struct layout *layout)
{
	return layout->acc_closure | layout->acc_trampoline;
}

// `call_info` is that of the frame that runs it, and says whether it may be a temporary copy.
const struct resolved_function *functions_want(struct resolver *resolver, remote_addr addr,
                                               uint32_t call_info);

// After the resolver's queue has run, makes every wanted function ready.
void functions_finish(struct resolver *resolver);

// Of a function that was read by other means. A text that it does not have has no data.
struct function_parts {
	struct str name;
	struct str class;
	struct str file;
	uint32_t line;
	uint32_t class_line;
	uint8_t type;
};

// Its frame, at its first line. It reads nothing, and so knows of no alias from a trait.
const struct frame *functions_name(struct resolver *resolver, const struct function_parts *parts);
