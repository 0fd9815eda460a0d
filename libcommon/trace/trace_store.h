// All that has been read: stacks in full detail, and which route, call, process and so on had each.
#pragma once

#include "libcommon/trace/profile.h"

enum facet {
	FACET_ENDPOINT,
	FACET_PID,
	FACET_STATE,
	FACET_ROUTE,
	FACET_CALL,
	FACET_CALL_KIND,
	FACET_COUNT,
};

// What sample_lookup() and users call it.
const char *facet_key(enum facet facet);

// The value of a sample that does not say. No value in a trace has this id.
#define FACET_NO_VALUE 0
#define FACET_NO_VALUE_NAME "<none>"

struct trace_store_entry {
	uint32_t stack_id; // PROFILE_LEFT_OUT for a sample without frames
	uint32_t values[FACET_COUNT];
	struct amount amount;
};

struct cached_pid {
	uint64_t pid;
	uint32_t value;
};

struct trace_store {
	struct profile profile;
	struct string_table values[FACET_COUNT];
	struct trace_store_entry *entries; // the same stack and values may come again
	size_t count;
	size_t capacity;
	uint64_t generation; // counts clearings, after which no id holds
	bool is_paused;

	size_t paused_count;
	size_t merged_count;
	struct cached_pid recent_pids[256];
	uint32_t state_values[STATE_COUNT];
	struct buffer scratch;
};

void trace_store_init(struct trace_store *store, enum weight_kind weight);
bool trace_store_add(struct trace_store *store, const struct sample *sample, struct error *err);

// While it is paused, new entries are kept but not visible.
void trace_store_pause(struct trace_store *store, bool is_paused);

static inline size_t trace_store_visible(const struct trace_store *store)
{
	return store->is_paused ? store->paused_count : store->count;
}

// Whether any sample names one.
static inline bool trace_store_has_values(const struct trace_store *store, enum facet facet)
{
	return store->values[facet].count > FACET_NO_VALUE + 1;
}

// Its id, or the count of values if no sample has it.
uint32_t trace_store_find_value(const struct trace_store *store, enum facet facet,
                                struct str value);

void trace_store_clear(struct trace_store *store);

void trace_store_free(struct trace_store *store);
