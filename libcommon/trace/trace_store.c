#include "libcommon/trace/trace_store.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/annotation.h"

enum {
	// Appending is several times quicker than looking up, so equal entries are merged late.
	MIN_ENTRIES_TO_MERGE = 1 << 19,
	MAX_ENTRIES = 1 << 26,
	MAX_VALUE_MIB = 512,
};

const char *facet_key(enum facet facet)
{
	static const char *const keys[FACET_COUNT] = {
		[FACET_ENDPOINT] = "uri", [FACET_PID] = "pid",   [FACET_STATE] = "state",
		[FACET_ROUTE] = "route",  [FACET_CALL] = "call", [FACET_CALL_KIND] = "call_kind",
	};
	return keys[facet];
}

void trace_store_init(struct trace_store *store, enum weight_kind weight)
{
	*store = (struct trace_store){.profile = {.view.with_opcode = true, .weight_kind = weight}};
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		string_table_intern(&store->values[facet], STR(FACET_NO_VALUE_NAME));
}

// Where requests all go to one script, phpspy's users peek at the URI that the client asked for.
static bool find_endpoint(const struct sample *sample, struct buffer *scratch, struct str *value)
{
	if (sample_lookup(sample, STR("server.REQUEST_URI"), scratch, value)) {
		value->len = scan_find(*value, STR("?"));
		return true;
	}
	return sample_lookup(sample, STR("uri"), scratch, value);
}

static uint32_t look_up(struct trace_store *store, const struct sample *sample, enum facet facet)
{
	struct str value;
	const bool has_value = facet == FACET_ENDPOINT
	                               ? find_endpoint(sample, &store->scratch, &value)
	                               : sample_lookup(sample, str_from(facet_key(facet)),
	                                               &store->scratch, &value);
	return has_value ? (uint32_t)string_table_intern(&store->values[facet], value)
	                 : FACET_NO_VALUE;
}

static uint32_t value_of(struct trace_store *store, const struct sample *sample, enum facet facet)
{
	if (facet == FACET_PID && sample->has_pid) {
		struct cached_pid *recent =
			&store->recent_pids[sample->pid % ARRAY_LENGTH(store->recent_pids)];
		if (recent->value == FACET_NO_VALUE || recent->pid != sample->pid)
			*recent = (struct cached_pid){sample->pid, look_up(store, sample, facet)};
		return recent->value;
	}
	return sample->annotation_count + sample->metadata_count > 0 ? look_up(store, sample, facet)
	                                                             : FACET_NO_VALUE;
}

static uint32_t state_value(struct trace_store *store, enum sample_state state)
{
	uint32_t *value = &store->state_values[state];
	if (*value == FACET_NO_VALUE && state != STATE_UNKNOWN)
		*value = (uint32_t)string_table_intern(&store->values[FACET_STATE],
		                                       sample_state_name(state));
	return *value;
}

static struct trace_store_entry *find_equal(const struct table *seen, uint64_t hash,
                                            const struct trace_store_entry *entry)
{
	struct table_probe probe = table_probe(seen, hash);
	for (struct trace_store_entry *known; (known = table_next(&probe));)
		if (known->stack_id == entry->stack_id &&
		    memcmp(known->values, entry->values, sizeof(entry->values)) == 0)
			return known;
	return NULL;
}

static void merge_entries(struct trace_store *store)
{
	AUTO(table_free) struct table seen = {0};
	size_t kept = store->is_paused ? store->paused_count : 0;
	for (size_t i = kept; i < store->count; i++) {
		const struct trace_store_entry entry = store->entries[i];
		const uint64_t hash =
			hash_bytes(entry.values, sizeof(entry.values), entry.stack_id);
		struct trace_store_entry *known = find_equal(&seen, hash, &entry);
		if (known) {
			amount_add(&known->amount, entry.amount);
		} else {
			store->entries[kept] = entry;
			table_add(&seen, hash, &store->entries[kept++]);
		}
	}
	store->count = store->merged_count = kept;
}

bool trace_store_add(struct trace_store *store, const struct sample *sample, struct error *err)
{
	struct profile_entry counted;
	if (!profile_add_within_limits(&store->profile, sample, &counted, err))
		return false;
	RESERVE(store->entries, store->capacity, store->count + 1);
	struct trace_store_entry *entry = &store->entries[store->count++];
	*entry = (struct trace_store_entry){counted.stack_id, .amount = counted.amount};
	entry->values[FACET_ENDPOINT] = value_of(store, sample, FACET_ENDPOINT);
	entry->values[FACET_PID] = value_of(store, sample, FACET_PID);
	entry->values[FACET_STATE] = state_value(store, sample->state);
	if (sample->served.route.len > 0)
		entry->values[FACET_ROUTE] = look_up(store, sample, FACET_ROUTE);
	if (sample->call.kind != CALL_NONE) {
		entry->values[FACET_CALL] = look_up(store, sample, FACET_CALL);
		entry->values[FACET_CALL_KIND] = look_up(store, sample, FACET_CALL_KIND);
	}
	if (store->count >= MAX(2 * store->merged_count, MIN_ENTRIES_TO_MERGE))
		merge_entries(store);

	size_t value_bytes = 0;
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		value_bytes += store->values[facet].arena.bytes;
	return (store->merged_count <= MAX_ENTRIES && value_bytes >> 20 <= MAX_VALUE_MIB) ||
	       error_set(
		       err,
		       "the routes, calls, endpoints and pids take more than the limit of %d MiB, or of %d "
		       "combinations with a stack; read a part of the trace",
		       MAX_VALUE_MIB, MAX_ENTRIES);
}

uint32_t trace_store_find_value(const struct trace_store *store, enum facet facet, struct str value)
{
	const struct string_table *values = &store->values[facet];
	uint32_t id = 0;
	while (id < values->count && !str_equal(values->by_id[id], value))
		id++;
	return id;
}

void trace_store_pause(struct trace_store *store, bool is_paused)
{
	store->is_paused = is_paused;
	store->paused_count = store->count;
}

void trace_store_clear(struct trace_store *store)
{
	const uint64_t generation = store->generation;
	const enum weight_kind weight = store->profile.weight_kind;
	trace_store_free(store);
	trace_store_init(store, weight);
	store->generation = generation + 1;
}

void trace_store_free(struct trace_store *store)
{
	profile_free(&store->profile);
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		string_table_free(&store->values[facet]);
	free(store->entries);
	buffer_free(&store->scratch);
}
