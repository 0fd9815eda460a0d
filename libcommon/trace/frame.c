#include "libcommon/trace/frame.h"

#include "libcommon/base/alloc.h"

static struct str intern_string(struct frame_table *table, struct str text)
{
	if (text.len == 0)
		return STR("");

	const uint64_t hash = hash_bytes(text.data, text.len, 0);
	struct table_probe probe = table_probe(&table->strings, hash);
	for (const struct str *known; (known = table_next(&probe));)
		if (str_equal(*known, text))
			return *known;

	struct str *copy = arena_alloc(&table->arena, sizeof(*copy));
	*copy = arena_copy(&table->arena, text);
	table_add(&table->strings, hash, copy);
	return *copy;
}

static uint64_t hash_frame(const struct frame *frame)
{
	uint64_t hash = hash_pair((uint64_t)frame->line, frame->offset);
	hash = hash_bytes(frame->function.data, frame->function.len, hash);
	hash = hash_bytes(frame->file.data, frame->file.len, hash);
	return frame->opcode.len ? hash_bytes(frame->opcode.data, frame->opcode.len, hash) : hash;
}

static bool frames_equal(const struct frame *a, const struct frame *b)
{
	return a->line == b->line && a->offset == b->offset && a->kind == b->kind &&
	       str_equal(a->function, b->function) && str_equal(a->file, b->file) &&
	       str_equal(a->opcode, b->opcode);
}

static const struct frame *intern(struct frame_table *table, const struct frame *wanted)
{
	const uint64_t hash = hash_frame(wanted);
	struct table_probe probe = table_probe(&table->frames, hash);
	for (const struct frame *known; (known = table_next(&probe));)
		if (frames_equal(known, wanted))
			return known;

	struct frame *frame = arena_alloc(&table->arena, sizeof(*frame));
	*frame = *wanted;
	frame->function = intern_string(table, wanted->function);
	frame->file = intern_string(table, wanted->file);
	frame->opcode = intern_string(table, wanted->opcode);
	frame->id = (uint32_t)table->count;

	RESERVE(table->by_id, table->capacity, table->count + 1);
	table->by_id[table->count++] = frame;
	table_add(&table->frames, hash, frame);
	return frame;
}

const struct frame *frame_table_intern(struct frame_table *table, const struct frame *wanted)
{
	if (!table->lock)
		return intern(table, wanted);
	pthread_mutex_lock(table->lock);
	const struct frame *frame = intern(table, wanted);
	pthread_mutex_unlock(table->lock);
	return frame;
}

size_t frame_table_bytes(const struct frame_table *table)
{
	return table->arena.bytes + table_bytes(&table->frames) + table_bytes(&table->strings) +
	       table->capacity * sizeof(*table->by_id);
}

void frame_table_reset(struct frame_table *table)
{
	const struct frame_table next = {.generation = table->generation + 1, .lock = table->lock};
	frame_table_free(table);
	*table = next;
}

void frame_table_free(struct frame_table *table)
{
	free(table->by_id);
	table_free(&table->frames);
	table_free(&table->strings);
	arena_free(&table->arena);
	*table = (struct frame_table){0};
}
