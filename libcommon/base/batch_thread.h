// A thread that works through what others queue for it, and wakes only for whole batches.
//
// It has every signal blocked. Any thread may queue, and none of them waits for the work, unless it
// asks to.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

// The batch may be empty. Returns whether to be called again in 40 ms even without a hurry; if not,
// nothing that is queued afterwards is seen before one.
typedef bool batch_work_fn(void *context, struct buffer *batch);

// Up to `room` bytes can be queued without an allocation.
struct batch_thread *batch_thread_start(batch_work_fn *work, void *context, size_t room,
                                        struct error *err);

// Waits until the queue has fewer bytes than that, and returns it to be added to.
struct buffer *batch_thread_lock(struct batch_thread *thread, size_t max_bytes);
void batch_thread_unlock(struct batch_thread *thread, bool should_hurry);

// Returns once all that was queued is done.
void batch_thread_drain(struct batch_thread *thread);

// The same, and frees it.
void batch_thread_finish(struct batch_thread *thread);
