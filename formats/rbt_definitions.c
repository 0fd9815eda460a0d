#include "formats/rbt_definitions.h"

#include <inttypes.h>

enum {
	MAX_SEGMENT_MIB = 192,
};

struct sparse_entry {
	uint64_t id;
	void *item;
};

struct frame_def {
	const struct frame *resolved;
	uint64_t epoch;
	size_t size; // of its strings together
	// The strings are NULL where the kind of frame has none.
	const struct str *namespace;
	const struct str *class_name;
	const struct str *function;
	const struct str *file;
	const struct str *opcode;
	uint64_t position; // a line, or the offset in a symbol
	bool is_native;
	bool is_line_unknown;
};

struct stack_def {
	const struct stack *resolved;
	uint64_t epoch;
	struct str fields; // its depth and frame ids, already checked
};

static void **map_slot(const struct rbt_id_map *map, uint64_t id)
{
	if (id < map->count)
		return &map->dense[id];
	struct table_probe probe = table_probe(&map->sparse, hash_pair(id, 0));
	for (struct sparse_entry *entry; (entry = table_next(&probe));)
		if (entry->id == id)
			return &entry->item;
	return NULL;
}

static void *map_find(struct rbt_definitions *defs, const struct rbt_id_map *map, uint64_t id,
                      const char *kind)
{
	void **slot = map_slot(map, id);
	if (slot)
		return *slot;
	input_fail(defs->source->input, "%s %" PRIu64 " is not defined", kind, id);
	return NULL;
}

// Returns whether the id was taken already.
static bool map_put(struct rbt_definitions *defs, struct rbt_id_map *map, uint64_t id, void *item)
{
	void **slot = map_slot(map, id);
	if (slot) {
		*slot = item;
	} else if (id == map->count) {
		RESERVE(map->dense, map->capacity, map->count + 1);
		map->dense[map->count++] = item;
	} else {
		struct sparse_entry *entry = arena_alloc(&defs->arena, sizeof(*entry));
		*entry = (struct sparse_entry){id, item};
		table_add(&map->sparse, hash_pair(id, 0), entry);
	}
	return slot != NULL;
}

static size_t map_bytes(const struct rbt_id_map *map)
{
	return map->count * sizeof(*map->dense) + table_bytes(&map->sparse);
}

bool rbt_fields_are_sound(struct input *input, const struct byte_reader *fields)
{
	if (fields->fault == BYTES_OK)
		return true;
	return input_fail(input, fields->fault == BYTES_TOO_FEW
	                                 ? "an event is too short for its fields"
	                                 : "a number is larger than 2^63 - 1");
}

static bool fits_text_limit(struct input *input, size_t len)
{
	return len <= TRACE_MAX_TEXT ||
	       input_fail(input, "a string is longer than the limit of %d bytes", TRACE_MAX_TEXT);
}

const struct str *rbt_take_string(struct rbt_definitions *defs, struct byte_reader *fields)
{
	const uint64_t id = bytes_varint(fields);
	return rbt_fields_are_sound(defs->source->input, fields)
	               ? map_find(defs, &defs->strings, id, "string")
	               : NULL;
}

static bool define_string(struct rbt_definitions *defs, uint64_t id, struct str text)
{
	if (!fits_text_limit(defs->source->input, text.len))
		return false;
	struct str *copy = arena_alloc(&defs->arena, sizeof(*copy));
	*copy = arena_copy(&defs->arena, text);
	map_put(defs, &defs->strings, id, copy);
	return true;
}

static bool define_frame(struct rbt_definitions *defs, uint64_t id, struct byte_reader *fields)
{
	const uint64_t flags = bytes_varint(fields);
	struct frame_def def = {.is_native = flags & RBT_FRAME_NATIVE};
	if (!def.is_native && (!(def.namespace = rbt_take_string(defs, fields)) ||
	                       !(def.class_name = rbt_take_string(defs, fields))))
		return false;
	if (!(def.function = rbt_take_string(defs, fields)) ||
	    !(def.file = rbt_take_string(defs, fields)))
		return false;
	def.position = bytes_varint(fields);
	if (!def.is_native && (flags & RBT_FRAME_OPCODE) && fields->rest.len > 0 &&
	    !(def.opcode = rbt_take_string(defs, fields)))
		return false;
	def.is_line_unknown =
		rbt_take_extension(fields) && bytes_varint(fields) == RBT_LINE_IS_UNKNOWN;

	struct frame_def *kept = arena_alloc(&defs->arena, sizeof(*kept));
	*kept = def;
	if (map_put(defs, &defs->frames, id, kept))
		defs->epoch++;
	return true;
}

static bool define_stack(struct rbt_definitions *defs, uint64_t id, struct byte_reader *fields)
{
	const struct str all = fields->rest;
	const uint64_t depth = bytes_varint(fields);
	if (!trace_source_allows_depth(defs->source, depth))
		return false;
	for (uint64_t i = 0; i < depth && fields->fault == BYTES_OK; i++)
		bytes_varint(fields);

	struct stack_def *def = arena_alloc(&defs->stack_arena, sizeof(*def));
	*def = (struct stack_def){
		.fields = arena_copy(&defs->arena,
	                             (struct str){all.data, all.len - fields->rest.len}),
	};
	map_put(defs, &defs->stacks, id, def);
	return true;
}

bool rbt_define(struct rbt_definitions *defs, enum rbt_type type, struct byte_reader *fields)
{
	struct input *input = defs->source->input;
	if (defs->arena.bytes + defs->stack_arena.bytes + map_bytes(&defs->strings) +
	            map_bytes(&defs->frames) + map_bytes(&defs->stacks) >
	    (size_t)MAX_SEGMENT_MIB << 20)
		return input_fail(input,
		                  "a segment's definitions take more than the limit of %d MiB",
		                  MAX_SEGMENT_MIB);

	const uint64_t id = bytes_varint(fields);
	const bool defined = type == RBT_STRING_DEF  ? define_string(defs, id, fields->rest)
	                     : type == RBT_FRAME_DEF ? define_frame(defs, id, fields)
	                                             : define_stack(defs, id, fields);
	return defined && rbt_fields_are_sound(input, fields);
}

static void add_name_part(struct buffer *name, const struct str *part, struct str separator)
{
	if (!part || part->len == 0)
		return;
	buffer_add_str(name, *part);
	buffer_add_str(name, separator);
}

static const struct frame *build_frame(struct rbt_definitions *defs, struct frame_def *def)
{
	struct buffer *name = &defs->scratch_name;
	name->len = 0;
	add_name_part(name, def->namespace, STR("\\"));
	add_name_part(name, def->class_name, STR("::"));
	buffer_add_str(name, *def->function);
	if (!fits_text_limit(defs->source->input, name->len))
		return NULL;

	struct frame frame = {.function = buffer_str(name), .file = *def->file};
	if (def->opcode)
		frame.opcode = *def->opcode;
	if (def->is_native) {
		frame.kind = FRAME_NATIVE;
		frame.offset = def->position;
	} else if (def->position == 0 &&
	           (def->is_line_unknown || frame_file_has_no_lines(frame.file))) {
		frame.line = FRAME_NO_LINE;
	} else {
		frame.line = (int64_t)def->position;
	}
	def->size = frame.function.len + frame.file.len + frame.opcode.len;
	return trace_source_frame(defs->source, &frame);
}

static const struct stack *build_stack(struct rbt_definitions *defs, const struct stack_def *stack)
{
	struct byte_reader fields = {.rest = stack->fields};
	struct frame_list *list = &defs->scratch_frames;
	list->depth = 0;
	size_t size = 0;
	for (uint64_t left = bytes_varint(&fields); left > 0; left--) {
		struct frame_def *def =
			map_find(defs, &defs->frames, bytes_varint(&fields), "frame");
		if (!def)
			return NULL;
		if (!def->resolved || def->epoch != defs->epoch) {
			def->resolved = build_frame(defs, def);
			def->epoch = defs->epoch;
		}
		if (!def->resolved)
			return NULL;
		frame_list_add(list, def->resolved);
		size += def->size;
	}
	if (!trace_source_allows_size(defs->source, size))
		return NULL;
	return stack_table_intern(&defs->source->stacks, list->frames, list->depth);
}

const struct stack *rbt_resolve_stack(struct rbt_definitions *defs, uint64_t id)
{
	struct stack_def *def = map_find(defs, &defs->stacks, id, "stack");
	if (!def)
		return NULL;
	if (!def->resolved || def->epoch != defs->epoch) {
		if (trace_source_renew_if_full(defs->source))
			defs->epoch++;
		def->resolved = build_stack(defs, def);
		def->epoch = defs->epoch;
	}
	return def->resolved;
}

static void map_free(struct rbt_id_map *map)
{
	free(map->dense);
	table_free(&map->sparse);
	*map = (struct rbt_id_map){0};
}

void rbt_definitions_clear(struct rbt_definitions *defs)
{
	map_free(&defs->strings);
	map_free(&defs->frames);
	map_free(&defs->stacks);
	arena_reset(&defs->arena);
	arena_reset(&defs->stack_arena);
}

void rbt_definitions_free(struct rbt_definitions *defs)
{
	rbt_definitions_clear(defs);
	arena_free(&defs->arena);
	arena_free(&defs->stack_arena);
	free(defs->scratch_frames.frames);
	buffer_free(&defs->scratch_name);
}
