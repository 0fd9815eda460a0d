// Finds what may be suspended in the heap of a live PHP. See suspended.h.
#pragma once

#include "libcommon/zend/stack/suspended.h"

struct suspendable {
	remote_addr addr; // of the object, or of a coroutine's context
	remote_addr class;
	enum suspended_kind kind;
};

// All zeros is an empty list.
struct suspendables {
	struct suspendable *items; // by address
	size_t count;
	size_t capacity;
};
DEFINE_ARRAY_OWNER(struct suspendables, items, suspendables_free)

// Some of them may be running, finished or freed. A generator that another waits for is left out.
bool suspendables_find(struct suspendables *found, const struct interpreter *php,
                       struct error *err);
