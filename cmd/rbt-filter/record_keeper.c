#include "cmd/rbt-filter/record_keeper.h"

#include "libcommon/base/clock.h"
#include "libcommon/trace/record.h"

#define HOLD_US (2 * US_PER_SECOND)

enum {
	MAX_HASHES = 1 << 18,
	MAX_HELD_BYTES = 32 << 20,
};

struct held_record {
	struct held_record *next;
	struct sample sample;
	struct record record;
	uint64_t needed; // the hash of what must have been kept, or 0
	int64_t until_us;
	size_t bytes;
	struct annotation metadata[]; // and then the texts
};

// Outside requests, a process stands in for one.
static uint64_t request_hash(const struct sample *sample)
{
	return sample->is_served
	               ? hash_pair(sample->served.worker, (uint64_t)sample->served.start_us)
	               : hash_pair(sample->pid, UINT64_MAX);
}

static uint64_t call_hash(const struct sample *sample)
{
	return hash_bytes(sample->call.target.data, sample->call.target.len,
	                  hash_pair(request_hash(sample), sample->call.kind));
}

static bool table_has(const struct table *table, uint64_t hash)
{
	struct table_probe probe = table_probe(table, hash);
	return table_next(&probe) != NULL;
}

static bool was_kept(const struct record_keeper *keeper, uint64_t hash)
{
	return hash == 0 || table_has(&keeper->kept[0], hash) || table_has(&keeper->kept[1], hash);
}

static void note_kept(struct record_keeper *keeper, uint64_t hash)
{
	if (table_has(&keeper->kept[0], hash))
		return;
	if (keeper->kept[0].count == MAX_HASHES) {
		table_free(&keeper->kept[1]);
		keeper->kept[1] = keeper->kept[0];
		keeper->kept[0] = (struct table){0};
	}
	table_add(&keeper->kept[0], hash, keeper);
}

static void move_text(struct str *text, char **room)
{
	if (text->len > 0)
		memcpy(*room, text->data, text->len);
	text->data = *room;
	*room += text->len;
}

static size_t text_bytes(const struct sample *sample)
{
	size_t bytes = sample->served.route.len + sample->call.target.len + sample->other_clock.len;
	for (size_t i = 0; i < RECORD_TEXT_COUNT; i++)
		bytes += sample->record->texts[i].len;
	for (size_t i = 0; i < sample->metadata_count; i++)
		bytes += sample->metadata[i].key.len + sample->metadata[i].value.len;
	return bytes;
}

static struct held_record *copy_record(const struct sample *sample)
{
	const size_t fixed =
		sizeof(struct held_record) + sample->metadata_count * sizeof(struct annotation);
	const size_t bytes = fixed + text_bytes(sample);
	struct held_record *held = xcalloc(1, bytes);
	*held = (struct held_record){.sample = *sample, .record = *sample->record, .bytes = bytes};
	held->sample.record = &held->record;
	held->sample.metadata = held->metadata;
	char *room = (char *)held + fixed;
	move_text(&held->sample.served.route, &room);
	move_text(&held->sample.call.target, &room);
	move_text(&held->sample.other_clock, &room);
	for (size_t i = 0; i < RECORD_TEXT_COUNT; i++)
		move_text(&held->record.texts[i], &room);
	for (size_t i = 0; i < sample->metadata_count; i++) {
		held->metadata[i] = sample->metadata[i];
		move_text(&held->metadata[i].key, &room);
		move_text(&held->metadata[i].value, &room);
	}
	return held;
}

static bool pass_on(struct record_keeper *keeper, const struct sample *sample,
                    struct rbt_relay *relay, struct error *err)
{
	const enum record_kind kind = sample->record->kind;
	if (kind == RECORD_CALLS)
		note_kept(keeper, request_hash(sample));
	keeper->has_kept_request |= kind == RECORD_CALLS || kind == RECORD_REQUEST;
	return rbt_relay_write(relay, sample, err);
}

static bool release(struct record_keeper *keeper, bool is_last, struct rbt_relay *relay,
                    struct error *err)
{
	while (keeper->oldest) {
		const bool is_kept = was_kept(keeper, keeper->oldest->needed);
		if (!is_kept && !is_last && keeper->time_us <= keeper->oldest->until_us &&
		    keeper->held_bytes <= MAX_HELD_BYTES)
			break;
		AUTO(free) struct held_record *held = keeper->oldest;
		keeper->oldest = held->next;
		keeper->held_bytes -= held->bytes;
		if (is_kept && !pass_on(keeper, &held->sample, relay, err))
			return false;
	}
	return true;
}

bool record_keeper_see(struct record_keeper *keeper, const struct sample *sample, bool is_kept,
                       struct rbt_relay *relay, struct error *err)
{
	keeper->has_dropped_samples |= !is_kept;
	keeper->time_us = sample->time_us;
	if (is_kept)
		note_kept(keeper, request_hash(sample));
	if (is_kept && keeper->cuts_requests && sample->call.kind != CALL_NONE)
		note_kept(keeper, call_hash(sample));
	return release(keeper, false, relay, err);
}

// Takes out what is no longer true of the trace.
static void correct(struct record_keeper *keeper, struct record *record, bool follows_samples)
{
	if (record->kind == RECORD_REQUEST && follows_samples)
		record_forget(record, RECORD_IS_EXACT);
	if (record->kind != RECORD_EXIT)
		return;
	if (keeper->has_dropped_samples) {
		record_forget(record, RECORD_DURATION_US);
		record_forget(record, RECORD_CPU_US);
	}
	keeper->has_dropped_samples = false;
}

static uint64_t needed_for(const struct record_keeper *keeper, const struct sample *sample,
                           struct record_verdict verdict)
{
	const enum record_kind kind = sample->record->kind;
	if (kind == RECORD_CALLS && keeper->cuts_requests)
		return call_hash(sample);
	const bool follows_request =
		verdict.has_open_test || keeper->cuts_requests ||
		(kind == RECORD_REQUEST && selection_tests_calls(keeper->selection));
	return record_is_of_request(kind) && follows_request ? request_hash(sample) : 0;
}

bool record_keeper_add(struct record_keeper *keeper, const struct sample *record,
                       struct rbt_relay *relay, struct error *err)
{
	struct record_verdict verdict;
	if (!selection_test_record(keeper->selection, record, &verdict, err))
		return false;
	struct record fields = *record->record;
	struct sample edited = *record;
	edited.record = &fields;
	correct(keeper, &fields, verdict.has_open_test || keeper->cuts_requests);
	if (!verdict.is_chosen || (fields.kind == RECORD_EXCEPTION && keeper->cuts_requests))
		return true;

	const uint64_t needed = needed_for(keeper, record, verdict);
	frame_editor_map_call(keeper->editor, &edited.call);
	if (!frame_editor_edit_place(keeper->editor, &fields, err))
		return false;
	keeper->time_us = MAX(keeper->time_us, record->time_us);
	if (!release(keeper, fields.kind == RECORD_EXIT, relay, err))
		return false;
	if (!keeper->oldest && was_kept(keeper, needed))
		return pass_on(keeper, &edited, relay, err);

	struct held_record *held = copy_record(&edited);
	held->needed = needed;
	held->until_us = MIN(keeper->time_us, INT64_MAX - HOLD_US) + HOLD_US;
	*(keeper->oldest ? &keeper->newest->next : &keeper->oldest) = held;
	keeper->newest = held;
	keeper->held_bytes += held->bytes;
	return true;
}

bool record_keeper_flush(struct record_keeper *keeper, struct rbt_relay *relay, struct error *err)
{
	return release(keeper, true, relay, err);
}

void record_keeper_free(struct record_keeper *keeper)
{
	while (keeper->oldest) {
		struct held_record *held = keeper->oldest;
		keeper->oldest = held->next;
		free(held);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(keeper->kept); i++)
		table_free(&keeper->kept[i]);
}
