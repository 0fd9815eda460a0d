// What a sample weighs: the time that it stands for, or the bytes that its stack allocated.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/trace/sample.h"

// What a user expects the samples to weigh.
enum weight_kind {
	WEIGHT_AUTO,
	WEIGHT_TIME,
	WEIGHT_MEMORY,
};

// Some samples, and what they weigh together.
struct amount {
	uint64_t count;
	uint64_t weight;
};

// Stops at INT64_MAX, which neither exceeds.
static inline uint64_t weight_sum(uint64_t a, uint64_t b)
{
	return MIN(a + b, (uint64_t)INT64_MAX);
}

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->count += more.count;
	sum->weight = weight_sum(sum->weight, more.weight);
}

// A sample of UNIT_BYTES has one of these annotations.
#define BYTES_KEY STR("bytes")           // that were allocated
#define LIVE_BYTES_KEY STR("live_bytes") // of those, still held at the end

struct sample_bytes {
	uint64_t size; // of each sample that the record stands for
	bool is_live;
};

bool sample_read_bytes(const struct sample *sample, struct sample_bytes *bytes, struct error *err);

// Fails, with the way out, unless the sample weighs that.
bool weight_check(enum weight_kind wanted, const struct sample *sample, struct error *err);
