// Finding PHP's allocator, which has no symbol.
#pragma once

#include "libcommon/kernel/bpf/hit.h"

// The same in every PHP.
enum {
	CHUNK_SIZE = 2 * 1024 * 1024,
	HEAP_IN_MAIN_CHUNK = 64,
	HEAP_SIZE = 16, // memory_get_usage()
	HEAP_PEAK = 24,
};

INLINE bool is_heap(__u64 heap)
{
	return heap % CHUNK_SIZE == HEAP_IN_MAIN_CHUNK &&
	       peek_word(heap - HEAP_IN_MAIN_CHUNK) == heap;
}

// While PHP has a stack, whose chunk leads to it. 0 under USE_ZEND_ALLOC=0.
INLINE __u64 find_heap(const struct hit *hit)
{
	const __u64 stack = peek_word(hit->globals + hit->offsets->eg_vm_stack);
	const __u64 heap = peek_word(stack - stack % CHUNK_SIZE);
	return is_heap(heap) ? heap : 0;
}
