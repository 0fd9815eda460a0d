// Who holds each of malloc's blocks, by the pointers that lead to it.
//
// Nothing is known of any library's structures, so a word that looks like a pointer may be an old
// one, or data. Each block therefore goes to the holder with the surest way to it, and all sure
// ways are followed before any that is less so.
#pragma once

#include "libcommon/heap/malloc/blocks.h"

// Any other holder is a number of the caller's.
#define HOLDER_NONE UINT32_C(0)
#define HOLDER_PROCESS UINT32_MAX // PHP itself or a library, and no one value

// The surest first.
enum sureness {
	SURE_MUTUAL,  // two small blocks point at each other, as in a tree or a list
	SURE_RECORD,  // to the start of a block, from one too small to be a buffer
	SURE_BUFFER,  // to the start, from a larger one
	SURE_PROCESS, // either of those, for HOLDER_PROCESS
	SURE_INSIDE,  // to somewhere inside a block
	SURE_PROCESS_INSIDE,
	SURE_COUNT,
};

struct block_claim {
	block_id block;
	uint32_t holder;
};

struct claim_queue {
	struct block_claim *items;
	size_t count;
	size_t capacity;
	size_t next;
};

struct malloc_holders {
	const struct malloc_blocks *blocks;
	uint32_t *of;     // by block
	uint8_t *offered; // by block: SURE_COUNT less the surest way that is queued, or 0
	struct claim_queue queues[SURE_COUNT];
};

struct malloc_holders malloc_holders_make(const struct malloc_blocks *blocks);

// Keeps the block at `addr` from every holder but the process.
void malloc_holders_reserve(struct malloc_holders *holders, remote_addr addr);

// The same for each block whose address is in the range, which has a library's global variables.
void malloc_holders_reserve_from(struct malloc_holders *holders, struct range globals);

// Notes a word that the holder has in a structure of `size` bytes. If that is a sure way, the
// holder gets the block at once, with all that is mutually linked to it.
void malloc_holders_offer(struct malloc_holders *holders, uint32_t holder, remote_addr word,
                          uint64_t size);

// Notes every word in the range as a way from the process.
void malloc_holders_offer_range(struct malloc_holders *holders, struct range range);

// Follows all the ways that were noted, and all that those lead to.
void malloc_holders_settle(struct malloc_holders *holders);

void malloc_holders_free(struct malloc_holders *holders);
DEFINE_AUTO_VALUE(struct malloc_holders, malloc_holders_free)
