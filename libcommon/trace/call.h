// A call: what PHP asks of something outside itself, such as a query or a URL.
#pragma once

#include "libcommon/base/buffer.h"

// Files have these numbers.
enum call_kind {
	CALL_NONE,
	CALL_SQL,
	CALL_HTTP,
	CALL_CACHE,
	CALL_FILE,
	CALL_LOCK,
	CALL_SLEEP,
	CALL_PROCESS,
	CALL_DNS,
	CALL_SOCKET,
	CALL_KIND_COUNT,
};

struct call {
	enum call_kind kind;
	// Counts the calls that a request's samples have been seen in, from 1, or those of its
	// thread outside requests. Two samples with one number were in the very same call, and with
	// two in different ones. It is 0 if that cannot be told.
	uint32_t number;
	struct str target; // with no literal or credential in it; may be empty
};

// Empty for CALL_NONE.
struct str call_kind_name(enum call_kind kind);

// CALL_NONE for any other name.
enum call_kind call_kind_named(struct str name);

// Adds "KIND TARGET", as users see it.
void call_add_text(const struct call *call, struct buffer *out);
