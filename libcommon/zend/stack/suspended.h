// The suspended fibers, generators and Swoole coroutines of a live PHP, grouped by where they wait.
//
// PHP is not held still. A suspended stack does not change until it is resumed, so each is read
// twice, and believed if it was suspended at the same place both times. In a busy process the
// stacks are therefore whole, but not all of one instant.
#pragma once

#include "libcommon/trace/stack.h"
#include "libcommon/zend/interpreter.h"

enum suspended_kind {
	SUSPENDED_FIBER,
	SUSPENDED_COROUTINE,
	SUSPENDED_GENERATOR, // along with those that it waits for in `yield from`
	SUSPENDED_KIND_COUNT,
};

struct suspended_group {
	enum suspended_kind kind;
	uint64_t count;
	const struct stack *stack;
};

// All zeros is an empty list.
struct suspended_groups {
	struct suspended_group *items; // the largest first
	size_t count;
	size_t capacity;
	uint64_t unsettled_count; // those that were at another place at every reading
	struct stack_table stacks[SUSPENDED_KIND_COUNT];
};

// Fills an empty list. PHP must be in a request. It reads only the pages of the heap that hold
// allocations of a likely size.
bool suspended_groups_read(struct suspended_groups *groups, const struct interpreter *php,
                           struct frame_table *frames, struct error *err);

void suspended_groups_free(struct suspended_groups *groups);

struct str suspended_kind_name(enum suspended_kind kind);
