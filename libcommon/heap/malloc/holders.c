#include "libcommon/heap/malloc/holders.h"

#include "libcommon/base/large_array.h"

enum {
	MAX_LINKED_SIZE = 256,
	MAX_RECORD_SIZE = 1024,
	// Some libraries, such as SQLite, keep a block's size before what they use.
	MAX_SKIPPED_HEADER = 16,
};

// Where a word was found.
struct origin {
	uint32_t holder;
	uint64_t size;
	remote_addr block; // its start, if it is one of malloc's
};

struct word_cursor {
	const struct space *space;
	struct range rest;
	struct region part;
};

// Passes over pages that the snapshot lacks.
static inline bool next_word(struct word_cursor *cursor, remote_addr *word)
{
	struct region *part = &cursor->part;
	while (part->size < sizeof(*word)) {
		const remote_addr start = cursor->rest.start + -cursor->rest.start % sizeof(*word);
		if (start < cursor->rest.start)
			return false;
		*part = space_first_held(cursor->space, start, cursor->rest.end);
		if (part->size == 0)
			return false;
		cursor->rest.start = part->start + part->size;
	}
	*word = field_u64(part->bytes, 0);
	part->bytes += sizeof(*word);
	part->size -= sizeof(*word);
	return true;
}

static struct word_cursor words_in(const struct malloc_holders *holders, struct range range)
{
	return (struct word_cursor){.space = holders->blocks->space, .rest = range};
}

static struct range range_of(const struct malloc_block *block)
{
	return (struct range){block->start, malloc_block_end(block)};
}

static bool points_to(const struct malloc_holders *holders, const struct malloc_block *block,
                      remote_addr addr)
{
	struct word_cursor cursor = words_in(holders, range_of(block));
	for (remote_addr word; next_word(&cursor, &word);)
		if (word == addr)
			return true;
	return false;
}

static bool is_start(const struct malloc_block *block, remote_addr word)
{
	return word - block->start <= MAX_SKIPPED_HEADER && word % sizeof(word) == 0;
}

static enum sureness judge(const struct malloc_holders *holders, const struct origin *origin,
                           const struct malloc_block *block, remote_addr word)
{
	if (origin->holder == HOLDER_PROCESS)
		return is_start(block, word) ? SURE_PROCESS : SURE_PROCESS_INSIDE;
	if (!is_start(block, word))
		return SURE_INSIDE;
	if (origin->size > MAX_RECORD_SIZE)
		return SURE_BUFFER;
	const bool is_mutual = origin->block && origin->size <= MAX_LINKED_SIZE &&
	                       block->size <= MAX_LINKED_SIZE &&
	                       points_to(holders, block, origin->block);
	return is_mutual ? SURE_MUTUAL : SURE_RECORD;
}

// A block is in each queue at most once.
static void enqueue(struct malloc_holders *holders, enum sureness sureness,
                    struct block_claim claim)
{
	if (holders->offered[claim.block] >= SURE_COUNT - sureness)
		return;
	holders->offered[claim.block] = (uint8_t)(SURE_COUNT - sureness);
	struct claim_queue *queue = &holders->queues[sureness];
	RESERVE_LARGE(queue->items, queue->capacity, queue->count + 1);
	queue->items[queue->count++] = claim;
}

static block_id find_unheld(const struct malloc_holders *holders, remote_addr word)
{
	const block_id id = malloc_blocks_find(holders->blocks, word);
	return id != BLOCK_NONE && holders->of[id] == HOLDER_NONE ? id : BLOCK_NONE;
}

static void follow_words(struct malloc_holders *holders, struct range range, struct origin origin)
{
	const remote_addr lowest = holders->blocks->arenas.items[0].start;
	struct word_cursor cursor = words_in(holders, range);
	for (remote_addr word; next_word(&cursor, &word);) {
		const block_id id = word < lowest ? BLOCK_NONE : find_unheld(holders, word);
		if (id != BLOCK_NONE && holders->offered[id] < SURE_COUNT - SURE_MUTUAL)
			enqueue(holders, judge(holders, &origin, &holders->blocks->items[id], word),
			        (struct block_claim){id, origin.holder});
	}
}

static void take(struct malloc_holders *holders, struct block_claim claim)
{
	const struct malloc_block *block = &holders->blocks->items[claim.block];
	holders->of[claim.block] = claim.holder;
	follow_words(holders, range_of(block),
	             (struct origin){claim.holder, block->size, block->start});
}

static void settle_up_to(struct malloc_holders *holders, enum sureness least_sure)
{
	for (enum sureness sureness = 0; sureness <= least_sure;) {
		struct claim_queue *queue = &holders->queues[sureness];
		if (queue->next == queue->count) {
			queue->next = queue->count = 0;
			sureness++;
			continue;
		}
		const struct block_claim claim = queue->items[queue->next++];
		if (holders->of[claim.block] == HOLDER_NONE) {
			take(holders, claim);
			sureness = 0;
		}
	}
}

struct malloc_holders malloc_holders_make(const struct malloc_blocks *blocks)
{
	return (struct malloc_holders){
		.blocks = blocks,
		.of = large_array_new(blocks->count + 1, sizeof(uint32_t)),
		.offered = large_array_new(blocks->count + 1, sizeof(uint8_t)),
	};
}

void malloc_holders_reserve(struct malloc_holders *holders, remote_addr addr)
{
	const block_id id = find_unheld(holders, addr);
	if (id != BLOCK_NONE)
		take(holders, (struct block_claim){id, HOLDER_PROCESS});
}

void malloc_holders_reserve_from(struct malloc_holders *holders, struct range globals)
{
	struct word_cursor cursor = words_in(holders, globals);
	for (remote_addr word; next_word(&cursor, &word);) {
		const block_id id = word ? find_unheld(holders, word) : BLOCK_NONE;
		if (id != BLOCK_NONE && holders->blocks->items[id].start == word)
			take(holders, (struct block_claim){id, HOLDER_PROCESS});
	}
}

void malloc_holders_offer(struct malloc_holders *holders, uint32_t holder, remote_addr word,
                          uint64_t size)
{
	const struct block_claim claim = {find_unheld(holders, word), holder};
	if (claim.block == BLOCK_NONE)
		return;
	const enum sureness sureness = judge(holders, &(struct origin){holder, size, 0},
	                                     &holders->blocks->items[claim.block], word);
	enqueue(holders, sureness == SURE_RECORD ? SURE_MUTUAL : sureness, claim);
	settle_up_to(holders, SURE_MUTUAL);
}

void malloc_holders_offer_range(struct malloc_holders *holders, struct range range)
{
	follow_words(holders, range, (struct origin){.holder = HOLDER_PROCESS});
}

void malloc_holders_settle(struct malloc_holders *holders)
{
	settle_up_to(holders, SURE_COUNT - 1);
}

void malloc_holders_free(struct malloc_holders *holders)
{
	free(holders->of);
	free(holders->offered);
	for (size_t i = 0; i < SURE_COUNT; i++)
		free(holders->queues[i].items);
	*holders = (struct malloc_holders){0};
}
