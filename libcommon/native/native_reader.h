// Adds a thread's C frames to its PHP stack.
//
//     native_reader_copy()    registers and stack: the only step that needs it to hold still
//     native_reader_merge()   unwinds, names and places them
#pragma once

#include "libcommon/native/stack_copy.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/zend/stack/stack_reader.h"

// What the readers of a run share, from any thread: the files that they have read. NULL if this
// build or machine cannot unwind.
struct native_cache *native_cache_new(struct error *err);
void native_cache_free(struct native_cache *cache);

// The limits of `style` apply to the merged stack, so the PHP stack should be read without any.
struct native_reader *native_reader_new(struct native_cache *cache, const struct interpreter *php,
                                        pid_t pid, struct frame_table *frames,
                                        const struct stack_style *style);
void native_reader_free(struct native_reader *reader);

// For the caller to fill, together with the copy of the PHP stack.
struct stack_copy *native_reader_copy(struct native_reader *reader);

// After both copies, and before the target runs: the C stacks of the running fiber's resumers.
void native_reader_copy_resumers(struct native_reader *reader,
                                 const struct stack_reader *php_reader);

// In place of both, takes registers and a stack that were copied by other means. It is no fiber's.
void native_reader_take(struct native_reader *reader, const uint64_t *registers, remote_addr start,
                        struct str bytes);

// All of it lasts until the next merge.
struct merged_stack {
	const struct stack *stack;
	const struct annotation_list *notes; // each above the same frame as before
	bool is_partial;                     // outer C frames are missing
};

// `php_reader` has given `php_stack`. Both are NULL if no PHP code is running; `notes` may be.
struct merged_stack native_reader_merge(struct native_reader *reader,
                                        const struct stack_reader *php_reader,
                                        const struct stack *php_stack,
                                        const struct annotation_list *notes);
