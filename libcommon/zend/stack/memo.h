// What we have learnt about the target's addresses, kept only as long as it must still be true.
//
// PHP reuses addresses, and a name remembered for too long is a wrong result. So nothing outlives
// the request that it was read in, and only what PHP cannot free before that request ends is kept
// beyond a single read: named functions, classes and interned strings. Closures, trampolines and
// the top level of a file or an eval are read again every time.
#pragma once

#include "libcommon/base/hash.h"
#include "libcommon/space/space.h"

enum lifetime {
	FOR_THIS_READ,
	FOR_THIS_REQUEST,
	LIFETIME_COUNT,
};

enum memo_kind {
	MEMO_STRING,
	MEMO_CLASS,
	MEMO_FUNCTION,
	MEMO_SITE,
};

// The first member of every entry.
struct memo_key {
	remote_addr addr;
	remote_addr detail;
	enum memo_kind kind;
};

struct memo_scope {
	struct table entries;
	struct arena arena;
};

// All zeros is empty.
struct memo {
	struct memo_scope scopes[LIFETIME_COUNT];
	uint64_t request;
};

// Forgets the last read, and all else unless `request` is the same as then, and not 0.
void memo_begin_read(struct memo *memo, uint64_t request);

void memo_forget_all(struct memo *memo);

// NULL if there is no such entry.
void *memo_find(const struct memo *memo, struct memo_key key);

bool memo_is_kept(const struct memo *memo, struct memo_key key);

// A new entry of `size` bytes for this read, all zeros but for its key.
void *memo_add(struct memo *memo, struct memo_key key, size_t size);

// Copies an entry of this read to last for the request, and returns the copy.
void *memo_keep(struct memo *memo, const void *entry, size_t size);

static inline struct arena *memo_arena(struct memo *memo, enum lifetime lifetime)
{
	return &memo->scopes[lifetime].arena;
}

void memo_free(struct memo *memo);
