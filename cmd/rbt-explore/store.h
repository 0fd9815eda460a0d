// All that has been read: stacks in full detail, and which endpoint and process had each.
#pragma once

#include "libcommon/trace/profile.h"

enum facet {
	FACET_ENDPOINT,
	FACET_PID,
	FACET_COUNT,
};

// The value of a sample that does not say. No value in a trace has this id.
#define STORE_NO_VALUE 0
#define STORE_NO_VALUE_NAME "<none>"

struct store_entry {
	uint32_t stack_id; // PROFILE_LEFT_OUT for a sample without frames
	uint32_t values[FACET_COUNT];
	struct amount amount;
};

struct store_pid {
	uint64_t pid;
	uint32_t value;
};

struct store {
	struct profile profile;
	struct string_table values[FACET_COUNT];
	struct store_entry *entries; // the same stack and values may come again
	size_t count;
	size_t capacity;
	uint64_t generation; // counts clearings, after which no id holds
	bool is_paused;

	size_t paused_count;
	size_t merged_count;
	struct store_pid recent_pids[256];
	struct buffer scratch;
};

void store_init(struct store *store, enum weight_kind weight);
bool store_add(struct store *store, const struct sample *sample, struct error *err);

// While it is paused, new entries are kept but not visible.
void store_pause(struct store *store, bool is_paused);

static inline size_t store_visible(const struct store *store)
{
	return store->is_paused ? store->paused_count : store->count;
}

// Whether any sample names one.
static inline bool store_has_values(const struct store *store, enum facet facet)
{
	return store->values[facet].count > STORE_NO_VALUE + 1;
}

// Its id, or the count of values if no sample has it.
uint32_t store_find_value(const struct store *store, enum facet facet, struct str value);

void store_clear(struct store *store);

void store_free(struct store *store);
DEFINE_AUTO_VALUE(struct store, store_free)
