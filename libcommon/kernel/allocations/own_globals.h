// For the kernel's side: the globals and the heap of the running thread, in a thread-safe PHP.
//
// They are found through PHP's table of threads, since where thread-local variables lie depends on
// the C library and on how PHP was linked.
#pragma once

#include "libcommon/kernel/allocations/shared.h"
#include "libcommon/kernel/bpf/heap.h"
#include "libcommon/zend/tsrm_record.h"

struct record_search {
	const struct thread_table *table;
	__u64 pthread;
	__u64 bucket;
	__u64 record;
	__u64 next;
	__u64 blocks; // of the record that was found, or 0
};

INLINE __u64 word_at(__u64 list, __u64 place)
{
	return peek_word(list + place * sizeof(__u64));
}

// The thread's own bucket comes first. The others follow, since a table that was found while it
// held few threads may be smaller than it looked.
static long try_thread_record(__u64 index, struct record_search *search)
{
	(void)index;
	struct tsrm_record record;
	if (!search->next || !peek(&record, sizeof(record), search->next)) {
		const struct thread_table *table = search->table;
		const __u64 bucket = (search->bucket + 1) % table->bucket_count;
		search->bucket = bucket;
		search->next = word_at(table->buckets, bucket);
		return bucket == search->pthread % table->bucket_count;
	}
	search->record = search->next;
	search->next = record.next;
	search->blocks = record.pthread == search->pthread ? record.storage : 0;
	return search->blocks != 0;
}

// False if PHP does not know the thread. While it is joining PHP, its list of blocks is filled in
// over whatever was there, and what is not made yet is left 0.
INLINE bool find_own_globals(struct allocator_facts *facts)
{
	const struct thread_table *table = &facts->threads;
	struct record_search search = {.table = table};
	bpf_probe_read_kernel(&search.pthread, sizeof(search.pthread),
	                      (const void *)(bpf_get_current_task() + table->task_thread_pointer));
	search.bucket = search.pthread % table->bucket_count;
	search.next = word_at(table->buckets, search.bucket);
	bpf_loop(2 * MAX_THREADS, try_thread_record, &search, 0);
	facts->globals = facts->sapi_globals = facts->heap = 0;
	if (!search.blocks)
		return false;
	const __u64 heap = peek_word(word_at(search.blocks, table->allocator_block));
	if (!is_heap(heap))
		return true;
	facts->heap = heap;
	facts->sapi_globals = word_at(search.blocks, table->sapi_block);
	const __u64 globals = word_at(search.blocks, table->executor_block);
	if (!table->executor_offset || globals == search.record + table->executor_offset)
		facts->globals = globals;
	return true;
}
