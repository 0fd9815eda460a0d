// The order of a profile's samples: a track for each process, of spans that follow one another.
#pragma once

#include "libcommon/trace/profile.h"

// The stack of a span in which the process was not sampled.
#define TIMELINE_GAP UINT32_MAX

// Neighbouring samples with the same stack. Its weight is never 0.
struct timeline_span {
	uint64_t weight;
	uint32_t stack_id;
};

struct timeline_track {
	struct timeline_span *spans;
	size_t count;
	size_t capacity;
	uint64_t length; // the spans' weights, added up
	bool has_times;
	int64_t start_us;  // the time of the first sample that had one
	int64_t last_us;   // and of the last, less what the spans lag behind it
	uint64_t ahead_us; // by how much the spans reach beyond `last_us`
};

// Set `has_gaps`, which needs weights of time, and leave the rest zero.
struct timeline {
	bool has_gaps;
	struct string_table names;     // as sample_process_name() gives them
	struct timeline_track *tracks; // by the id in `names`
	size_t capacity;
	size_t span_count;
	struct buffer name;
};

// Takes each sample that the profile kept.
bool timeline_add(struct timeline *timeline, const struct sample *sample,
                  struct profile_entry entry, struct error *err);

// The time of the earliest track's start, or INT64_MAX if none has times.
int64_t timeline_start_us(const struct timeline *timeline);

void timeline_free(struct timeline *timeline);
