// Carries samples from the thread that takes them to one that writes them.
//
// The first runs on the target's CPU, and its time is the target's loss, so it only copies
// pointers. The second stays off that CPU, and wakes for whole batches.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/trace/sample.h"

// Called on the queue's thread, which has every signal blocked.
struct sample_sink {
	bool (*add)(void *context, const struct sample *sample, struct error *err);
	bool (*flush)(void *context, struct error *err); // after each batch; may be NULL
	bool (*idle)(void *context, struct error *err);  // in place of an empty one; likewise
	void *context;
	// Set by a sink that drops some samples: how many it has kept. It must then keep to the
	// source's limit itself, since more are on their way by the time it has enough.
	const _Atomic uint64_t *kept_count;
};

// Start it before changing the calling thread's affinity or priority.
struct sample_queue *sample_queue_start(const struct sample_sink *sink, struct error *err);

// Queues a sample, waiting if the sink is far behind. Its frames must stay valid until the next
// drain. `busy_cpu` is the one to keep off, or -1.
void sample_queue_send(struct sample_queue *queue, const struct sample *sample, int busy_cpu);

// For a sender that works in batches of its own. After the first call, only this and a full queue
// wake the thread, so call it several times a second.
void sample_queue_prompt(struct sample_queue *queue);

// Returns once the sink has had every sample.
void sample_queue_drain(struct sample_queue *queue);

// After a failure of the sink, samples are discarded.
bool sample_queue_has_failed(const struct sample_queue *queue);

// Drains and frees. Returns false, with the sink's error, if that failed.
bool sample_queue_finish(struct sample_queue *queue, struct error *err);
