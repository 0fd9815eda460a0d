// The places in PHP's file that mark the start of a request, its end, and the memory_limit error.
//
// No function is common to that error in all builds: some raise it at once, and some note it and
// unwind later. But each one formats the same message at the instant that the allocation fails. So
// the landmark is the text of that message, and the breakpoint is on reading it.
#pragma once

#include "libcommon/process/process.h"
#include "libcommon/space/dump_facts.h"
#include "libcommon/zend/allocator.h"

// Zeros if PHP is not loaded.
struct request_code {
	remote_addr startup;
	remote_addr shutdown;
};

// `known_addr` is in the file that holds PHP, or 0. `cache` may be NULL.
struct request_code landmarks_find_request_code(struct space *space, remote_addr known_addr,
                                                struct symbol_cache *cache);

// The byte to watch, in the file that has `code`; or 0. `guess` is tried first.
remote_addr landmarks_find_limit_message(struct space *space, remote_addr code, remote_addr guess);

// For a stopped thread that has read that byte. False if it is not formatting the message: a
// search in the text next to it can read that far.
bool landmarks_read_limit_error(const struct interpreter *php, const struct process *thread,
                                const struct allocator *heap, struct limit_error *error);

// The innermost frame that is not a built-in's, or 0.
remote_addr landmarks_user_frame(const struct interpreter *php);
