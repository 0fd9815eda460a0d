// What program.bpf.c and its loader say to each other, beyond what every BPF program says.
#pragma once

#include "libcommon/kernel/mix.h"
#include "libcommon/kernel/records.h"

// Where a size is written beside one, a to d are the function's arguments.
enum allocation_probe {
	ALLOCATION_OF_CONSTANT, // the site's first argument
	ALLOCATION_OF_SIZE,     // a
	ALLOCATION_OF_PRODUCT,  // a * b
	ALLOCATION_OF_SUM,      // a * b + c
	ALLOCATION_OF_LENGTH,   // b + 1
	ALLOCATION_OF_TEXT,     // strlen(a) + 1
	REALLOCATION_TO_SIZE,   // b
	REALLOCATION_TO_SUM,    // b * c + d
	ALLOCATION_RETURN,      // of a part of the allocator that can give a new block

	// The C library's, which are loose.
	MALLOC_OF_SIZE,        // a
	MALLOC_OF_PRODUCT,     // a * b
	MALLOC_ALIGNED,        // b, aligned to a
	MALLOC_POSIX_ALIGNED,  // c, aligned to b
	MALLOC_REALLOC,        // b
	MALLOC_REALLOC_OF_OLD, // the same, where it leaves a null pointer to malloc()
	MALLOC_RETURN,
	MALLOC_CLEARING, // calloc() hands over to memset()
	MALLOC_FREE,

	ALLOCATION_NEW_CODE, // addresses of functions and instructions may get new meanings
	ALLOCATION_SCRIPT_END,
	ALLOCATION_PROBE_COUNT,
};

enum {
	// What a thread is sent at ALLOCATION_SCRIPT_END. It is ignored unless a tracer takes it.
	SCRIPT_END_SIGNAL = 23, // SIGURG
};

// How a thread of a thread-safe PHP finds its own globals: see libcommon/zend/threads.h.
struct thread_table {
	__u64 buckets; // 0 in any other PHP
	__u32 bucket_count;
	__u32 task_thread_pointer; // in the kernel's task_struct
	__u32 executor_offset;     // from a thread's record to its globals; 0 before PHP 7.4
	// Places in a thread's list of blocks.
	__u32 executor_block;
	__u32 sapi_block;
	__u32 allocator_block;
};

// Of one process. Its key has only the attachment's id.
struct allocator_facts {
	struct thread_table threads;
	// With such a table, each thread fills these three in its own copy.
	__u64 globals;
	__u64 sapi_globals;
	__u64 heap;
	__u32 free_slots_offset; // in the heap's record, as is the next
	__u32 huge_list_offset;
	__u32 page_map_offset;
	__u32 smallest_size;
};

enum allocation_event_kind {
	EVENT_ALLOCATION,
	EVENT_MALLOC,
	EVENT_MALLOC_FREE,
	EVENT_TOO_COSTLY, // nothing more will come of the process
};

// Other than these, a stack is known by its hash.
enum {
	STACK_UNREADABLE,
	STACK_OF_OTHER_THREAD,
};

// It begins as the control's seed.
static inline __attribute__((always_inline)) __u64 hash_with_frame(__u64 hash,
                                                                   const struct stack_entry *entry)
{
	return mix(hash, entry->name + entry->line + ((__u64)entry->is_delegating << 32));
}

struct allocation_event {
	struct record_head head;
	__u64 addr; // 0 unless births are wanted
	__u64 size;
	__u64 gain;
	__u64 stack;
	__u32 kind;
	__u32 losses; // LOSS_BUFFER_FULL so far
};
