#include "libcommon/kernel/exact/runs.h"

#include "libcommon/base/clock.h"

#define MAX_PAUSE_NS (20 * NS_PER_MS)

enum {
	MAX_RUNS = 4096,
};

static void move_text(struct str *text, char **room)
{
	if (text->len > 0)
		memcpy(*room, text->data, text->len);
	text->data = *room;
	*room += text->len;
}

struct run *run_copy(const struct run *run)
{
	struct run *copy = xreallocarray(
		NULL, 1, sizeof(*copy) + run->name.len + run->file.len + run->function.len);
	*copy = *run;
	char *room = (char *)(copy + 1);
	move_text(&copy->name, &room);
	move_text(&copy->file, &room);
	move_text(&copy->function, &room);
	return copy;
}

static bool is_like(const struct run *a, const struct run *b)
{
	return a->kind == b->kind && a->call_kind == b->call_kind && a->line == b->line &&
	       str_equal(a->name, b->name) && str_equal(a->file, b->file) &&
	       str_equal(a->function, b->function);
}

void runs_add(struct runs *runs, struct run *run)
{
	const uint64_t hash =
		hash_bytes(run->name.data, run->name.len,
	                   hash_bytes(run->file.data, run->file.len, (uint64_t)run->line));
	struct table_probe probe = table_probe(&runs->by_hash, hash);
	for (struct run *known; (known = table_next(&probe));) {
		if (known->is_over || !is_like(known, run))
			continue;
		known->is_over = run->began_ns - known->ended_ns > MAX_PAUSE_NS;
		if (known->is_over)
			break;
		known->count += run->count;
		known->total_ns += run->total_ns;
		// Calls in fibers end in any order.
		known->began_ns = MIN(known->began_ns, run->began_ns);
		known->ended_ns = MAX(known->ended_ns, run->ended_ns);
		free(run);
		return;
	}
	RESERVE(runs->items, runs->capacity, runs->count + 1);
	runs->items[runs->count++] = run;
	table_add(&runs->by_hash, hash, run);
}

bool runs_are_due(const struct runs *runs, int64_t until_ns)
{
	return runs->count >= MAX_RUNS || (runs->count > 0 && runs->items[0]->began_ns < until_ns);
}

static uint64_t nearest_us(int64_t ns)
{
	return (uint64_t)((ns + NS_PER_US / 2) / NS_PER_US);
}

struct sample run_record(const struct run *run, struct record *record)
{
	*record = (struct record){.kind = run->kind};
	struct sample sample = sample_of_record(record);
	record_set(record, RECORD_COUNT, run->count);
	if (run->kind == RECORD_CALLS) {
		sample.call = (struct call){.kind = run->call_kind, .target = run->name};
		record_set(record, RECORD_DURATION_US, nearest_us(run->total_ns));
		record_set(record, RECORD_SPAN_US, nearest_us(run->ended_ns - run->began_ns));
	} else {
		record->texts[RECORD_CLASS] = run->name;
	}
	record->texts[RECORD_FILE] = run->file;
	record->texts[RECORD_FUNCTION] = run->function;
	if (run->line > 0)
		record_set(record, RECORD_LINE, (uint64_t)run->line);
	return sample;
}

void runs_clear(struct runs *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		free(runs->items[i]);
	runs->count = 0;
	table_clear(&runs->by_hash);
}

void runs_free(struct runs *runs)
{
	runs_clear(runs);
	free(runs->items);
	table_free(&runs->by_hash);
}
