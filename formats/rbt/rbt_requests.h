// How .rbt stores requests, call numbers and records: see rbt(5).
//
// Each worker has a slot, which holds the request that it serves. A sample names the slot in one
// byte, its mark, and only a request's first sample says more.
#pragma once

#include "formats/rbt/rbt.h"

enum {
	RBT_MAX_SLOTS = 4096,

	RBT_ROUTE_IS_DECLARED = 1,
	RBT_ROUTE_START_IS_ESTIMATED = 2,

	RBT_RECORD_HAS_PID = 1, // of its own, rather than its request's
	RBT_RECORD_HAS_TIME = 2,
	RBT_RECORD_IS_AHEAD = 4,  // of the segment's clock
	RBT_RECORD_IS_AT_END = 8, // its time is its request's start plus its duration
	RBT_RECORD_KIND_SHIFT = 4,
};

// A mark is a slot's number times RBT_MARK_COUNT, plus one of these.
enum rbt_mark {
	RBT_MARK_SAME_CALL,
	RBT_MARK_NEXT_CALL,
	RBT_MARK_NEW_REQUEST,
	RBT_MARK_COUNT,
};

// What writer and reader both know of a worker.
struct rbt_slot {
	struct served_request request;
	uint64_t pid;
	uint32_t call_number; // the last that was not 0
	bool has_pid;
	bool has_request;
};

// The number that a sample's call has unless the sample says otherwise.
static inline uint32_t rbt_marked_call(const struct rbt_slot *slot, enum rbt_mark mark)
{
	return mark == RBT_MARK_NEW_REQUEST ? 1 : slot->call_number + (mark == RBT_MARK_NEXT_CALL);
}
