// What a sample weighs: the time that it stands for, or the memory that was gained before it.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "libcommon/base/string_table.h"
#include "libcommon/trace/sample.h"

enum weight_kind {
	WEIGHT_TIME,   // microseconds, by each sample's own period
	WEIGHT_MEMORY, // bytes by which `# mem` grew since the same process's previous sample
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

// An annotation with a sample's own growth in bytes, for when the sample before it is left out.
#define MEMORY_GROWTH_KEY STR("mem_growth")

// The memory in use at each process's last sample. All zeros has seen none.
struct memory_growth {
	struct string_table processes;
	uint64_t *used; // by the id in `processes`
	size_t capacity;
	struct buffer scratch;
};

// `*growth` is 0 for a fall, for a process's first sample, and for a sample without `# mem`.
// MEMORY_GROWTH_KEY overrides the first two.
bool memory_growth_read(struct memory_growth *tracker, const struct sample *sample,
                        uint64_t *growth, struct error *err);

void memory_growth_free(struct memory_growth *tracker);
