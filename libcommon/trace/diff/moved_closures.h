// Which closure of an edited file is which, when only their lines name them.
//
// An edit keeps the closures in order, and shifts all that follow it alike. A trace lacks those
// that were not sampled. So the pairing is the one in order that needs the fewest edits, leaves the
// fewest well-sampled closures alone, and agrees best with what calls them and what they call.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A set of small numbers, in which some count as the same.
struct neighbours {
	uint64_t bits[4];
};

static inline void neighbours_add(struct neighbours *set, uint32_t id)
{
	set->bits[id / 64 % 4] |= UINT64_C(1) << id % 64;
}

struct movable {
	int64_t line;
	uint64_t samples;
	struct neighbours callers;
	struct neighbours callees;
	struct movable *partner; // on the other side, or NULL
};

// In order of their lines.
struct movables {
	struct movable *const *items;
	size_t count;
};

// Sets the partners.
void moved_closures_pair(struct movables before, struct movables after);
