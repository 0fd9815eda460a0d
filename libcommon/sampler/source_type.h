// What a type of sample source implements, and what all types share: the limits, the counts, and
// the way to the sink. Users of a source need only sample_source.h.
#pragma once

#include "libcommon/sampler/request_tracker.h"
#include "libcommon/sampler/sample_order.h"
#include "libcommon/sampler/sample_source.h"
#include "libcommon/sampler/server_records.h"

// A long period is slept in pieces: to find new workers, and to notice a lone target's end before
// its pid can be reused.
#define SOURCE_MAX_POOL_SLEEP_NS (50 * NS_PER_MS)
#define SOURCE_CHECK_INTERVAL_NS (100 * NS_PER_MS)

// A type's own struct begins with this.
struct sample_source {
	const struct source_type *type;
	const struct sampler_options *options;
	const struct sample_sink *sink;
	struct sampler_counts *counts;
	struct source_owner owner;
	struct sample_queue *queue;
	struct frame_table frames; // which its stacks must point into
	bool is_unordered; // set by a type whose samples come out of time: see source_release()
	struct sample_order order;
	struct request_tracker requests;
	struct server_records servers;
	int busy_cpu; // of the last sample
	int64_t start_ns;
	int64_t end_ns;
	int64_t unix_offset_ns; // from the monotonic clock
	uint64_t counted_idle;
	bool has_warned_of_losses;
	bool has_warned_of_memory;
};

// Each does its part of the sample_source_ function of that name.
struct source_type {
	size_t size; // of its struct, which is all zeros at first
	void (*add)(struct sample_source *source, struct target *target);
	void (*remove)(struct sample_source *source, pid_t tid);
	void (*start)(struct sample_source *source, int64_t now_ns);
	bool (*wait)(struct sample_source *source); // false once all that was due is pushed
	void (*push)(struct sample_source *source, int64_t now_ns);
	void (*stop)(struct sample_source *source);
	// These may be NULL.
	bool (*open)(struct sample_source *source, struct error *err);
	void (*flush)(struct sample_source *source);
};

// When and where a read was made.
struct read_occasion {
	int64_t due_ns;
	int64_t woke_ns; // which is the sample's time
	int busy_cpu;    // to keep the writing off, or -1
};

// Of one target.
struct target_counts {
	uint64_t taken;
	uint64_t lost;
};

// How many more samples the limit allows.
uint64_t source_room(const struct sample_source *source);

static inline bool source_has_enough(const struct sample_source *source)
{
	return source_room(source) == 0;
}

// Counts a read that was taken, idle or lost, and sends on its sample.
void source_record(struct sample_source *source, struct target *target, enum read_result result,
                   const struct stack_read *read, const struct read_occasion *occasion);

// For idle ticks that are not recorded one by one.
void source_note_idle(struct sample_source *source, const struct target *target);

// For a type that watches FPM's scoreboard itself. It tells of a request before that one's samples.
void source_note_progress(struct sample_source *source, const struct target *target,
                          const struct fpm_progress *progress);

// Counts the same read for its target alone, and warns, once for the source, of what its samples
// lack.
void source_check_target(struct sample_source *source, const struct target_reader *reader,
                         enum read_result result, struct target_counts *counts);

// Whether so many were lost, and none taken, that it is not bad luck. If so, the error says that.
bool source_is_hopeless(const struct target *target, struct target_counts counts,
                        struct error *err);

// Why a target is given up.
struct target_end {
	enum read_result result;
	const struct error *failure; // or NULL
	bool has_company;            // see target_has_company()
	bool gave_samples;
};

// Tells the owner. The caller then frees the target.
void source_lose_target(struct sample_source *source, const struct target *target,
                        struct target_end end);

// In place of target_free(), after its last sample.
void source_free_target(struct sample_source *source, struct target *target);

// All samples up to that time have been recorded, and may go on in order once they have their
// routes. INT64_MAX waits for no route.
void source_release(struct sample_source *source, int64_t until_ns);

// Code that is generated for ever must not fill our memory: the table of frames is emptied when it
// has 1 MiB, and some more for each of a pool. This ends the life of every stack.
void source_bound_frames(struct sample_source *source, size_t pool_size);
