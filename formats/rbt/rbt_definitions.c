#include "formats/rbt/rbt_definitions.h"

#include <inttypes.h>

enum {
	MAX_SEGMENT_MIB = 192,
};

#define NO_INDEX SIZE_MAX

struct other_id {
	uint64_t id;
	size_t index;
};

struct frame_def {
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

static size_t find_index(const struct rbt_id_map *map, uint64_t id)
{
	if (id < map->in_order)
		return id;
	if (map->others.count == 0)
		return NO_INDEX;
	struct table_probe probe = table_probe(&map->others, hash_pair(id, 0));
	for (const struct other_id *other; (other = table_next(&probe));)
		if (other->id == id)
			return other->index;
	return NO_INDEX;
}

static inline size_t need_index(struct rbt_definitions *defs, const struct rbt_id_map *map,
                                uint64_t id, const char *kind)
{
	const size_t index = id < map->in_order ? id : find_index(map, id);
	if (index == NO_INDEX)
		input_fail(defs->source->input, "%s %" PRIu64 " is not defined", kind, id);
	return index;
}

static size_t add_index(struct rbt_definitions *defs, struct rbt_id_map *map, uint64_t id)
{
	if (id == map->count && map->in_order == map->count) {
		map->in_order++;
	} else {
		struct other_id *other = arena_alloc(&defs->arena, sizeof(*other));
		*other = (struct other_id){id, map->count};
		table_add(&map->others, hash_pair(id, 0), other);
	}
	RESERVE(map->defs, map->capacity, map->count + 1);
	RESERVE(map->resolved, map->resolved_capacity, map->count + 1);
	return map->count++;
}

// Returns whether the id was taken already.
static bool map_put(struct rbt_definitions *defs, struct rbt_id_map *map, uint64_t id,
                    const void *def)
{
	const size_t known = find_index(map, id);
	const size_t index = known == NO_INDEX ? add_index(defs, map, id) : known;
	map->defs[index] = def;
	map->resolved[index].item = NULL;
	return known != NO_INDEX;
}

static bool is_fresh(const struct rbt_definitions *defs, const struct rbt_resolved *resolved)
{
	return resolved->item && resolved->epoch == defs->epoch;
}

static size_t map_bytes(const struct rbt_id_map *map)
{
	return map->count * (sizeof(*map->defs) + sizeof(*map->resolved)) +
	       table_bytes(&map->others);
}

static bool fits_text_limit(struct input *input, size_t len)
{
	return len <= TRACE_MAX_TEXT ||
	       input_fail(input, "a string is longer than the limit of %d bytes", TRACE_MAX_TEXT);
}

__attribute__((always_inline)) static inline const struct str *
take_string(struct rbt_definitions *defs, struct byte_reader *fields)
{
	const uint64_t id = bytes_varint(fields);
	if (!rbt_fields_are_sound(defs->source->input, fields->fault))
		return NULL;
	const size_t index = need_index(defs, &defs->strings, id, "string");
	return index == NO_INDEX ? NULL : defs->strings.defs[index];
}

const struct str *rbt_take_string(struct rbt_definitions *defs, struct byte_reader *fields)
{
	return take_string(defs, fields);
}

bool rbt_take_annotations(struct rbt_definitions *defs, struct byte_reader *fields, size_t count,
                          struct annotation_list *list)
{
	RESERVE(list->items, list->capacity, count);
	struct byte_reader rest = *fields; // a copy can stay in registers
	size_t size = 0;
	for (size_t i = 0; i < count; i++) {
		const struct str *key = take_string(defs, &rest);
		const struct str *value = key ? take_string(defs, &rest) : NULL;
		if (!value)
			return false;
		list->items[i] = (struct annotation){.key = *key, .value = *value};
		size += key->len + value->len;
	}
	list->count = count;
	*fields = rest;
	return trace_source_allows_size(defs->source, size);
}

static const struct str *keep_bytes(struct rbt_definitions *defs, struct str bytes)
{
	struct str *copy = arena_alloc(&defs->arena, sizeof(*copy));
	*copy = arena_copy(&defs->arena, bytes);
	return copy;
}

static bool define_string(struct rbt_definitions *defs, uint64_t id, struct str text)
{
	if (!fits_text_limit(defs->source->input, text.len))
		return false;
	map_put(defs, &defs->strings, id, keep_bytes(defs, text));
	return true;
}

static bool define_frame(struct rbt_definitions *defs, uint64_t id, struct byte_reader *fields)
{
	const uint64_t flags = bytes_varint(fields);
	struct frame_def def = {.is_native = flags & RBT_FRAME_NATIVE};
	if (!def.is_native && (!(def.namespace = take_string(defs, fields)) ||
	                       !(def.class_name = take_string(defs, fields))))
		return false;
	if (!(def.function = take_string(defs, fields)) || !(def.file = take_string(defs, fields)))
		return false;
	def.position = bytes_varint(fields);
	if (!def.is_native && (flags & RBT_FRAME_OPCODE) && fields->rest.len > 0 &&
	    !(def.opcode = take_string(defs, fields)))
		return false;
	def.is_line_unknown =
		rbt_take_extension(fields) && bytes_varint(fields) == RBT_LINE_IS_UNKNOWN;

	struct frame_def *kept = arena_alloc(&defs->arena, sizeof(*kept));
	*kept = def;
	if (map_put(defs, &defs->frames, id, kept))
		defs->epoch++;
	return true;
}

// The frames' ids are only counted here, and decoded when a sample needs them.
static bool define_stack(struct rbt_definitions *defs, uint64_t id, struct byte_reader *fields)
{
	const struct str all = fields->rest;
	const uint64_t depth = bytes_varint(fields);
	if (!trace_source_allows_depth(defs->source, depth))
		return false;
	if (count_varints(fields->rest) < depth)
		bytes_fail(fields, BYTES_TOO_FEW);
	if (map_put(defs, &defs->stacks, id, keep_bytes(defs, all)))
		defs->epoch++;
	return true;
}

bool rbt_define(struct rbt_definitions *defs, enum rbt_type type, struct byte_reader *fields)
{
	struct input *input = defs->source->input;
	if (defs->arena.bytes + map_bytes(&defs->strings) + map_bytes(&defs->frames) +
	            map_bytes(&defs->stacks) >
	    (size_t)MAX_SEGMENT_MIB << 20)
		return input_fail(input,
		                  "a segment's definitions take more than the limit of %d MiB",
		                  MAX_SEGMENT_MIB);

	const uint64_t id = bytes_varint(fields);
	const bool defined = type == RBT_STRING_DEF  ? define_string(defs, id, fields->rest)
	                     : type == RBT_FRAME_DEF ? define_frame(defs, id, fields)
	                                             : define_stack(defs, id, fields);
	return defined && rbt_fields_are_sound(input, fields->fault);
}

static void add_name_part(struct buffer *name, const struct str *part, struct str separator)
{
	if (!part || part->len == 0)
		return;
	buffer_add_str(name, *part);
	buffer_add_str(name, separator);
}

static size_t frame_size(const struct frame *frame)
{
	return frame->function.len + frame->file.len + frame->opcode.len;
}

__attribute__((noinline)) static const struct frame *build_frame(struct rbt_definitions *defs,
                                                                 const struct frame_def *def)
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
	defs->largest_frame = MAX(defs->largest_frame, frame_size(&frame));
	return trace_source_frame(defs->source, &frame);
}

static const struct frame *resolve_frame(struct rbt_definitions *defs, uint64_t id)
{
	struct rbt_id_map *map = &defs->frames;
	const size_t index = need_index(defs, map, id, "frame");
	if (index == NO_INDEX)
		return NULL;
	struct rbt_resolved *resolved = &map->resolved[index];
	if (!is_fresh(defs, resolved))
		*resolved = (struct rbt_resolved){.item = build_frame(defs, map->defs[index]),
		                                  .epoch = defs->epoch};
	return resolved->item;
}

static bool is_within_size_limit(struct rbt_definitions *defs, const struct frame_list *list)
{
	if (list->depth * defs->largest_frame <= (size_t)TRACE_MAX_SAMPLE_MIB << 20)
		return true;
	size_t size = 0;
	for (size_t depth = 0; depth < list->depth; depth++)
		size += frame_size(list->frames[depth]);
	return trace_source_allows_size(defs->source, size);
}

// A state or a kind of call of a later release is none to us.
static bool take_stack_extension(struct rbt_definitions *defs, struct byte_reader *fields,
                                 struct rbt_resolved *resolved)
{
	if (!rbt_take_extension(fields))
		return true;
	const uint64_t state = bytes_varint(fields), kind = bytes_varint(fields);
	resolved->stack_state = state < STATE_COUNT ? state & 0xf : STATE_UNKNOWN;
	resolved->call_kind =
		kind < CALL_KIND_COUNT && fields->rest.len > 0 ? kind & 0xf : CALL_NONE;
	const struct str *target =
		resolved->call_kind == CALL_NONE ? &(struct str){0} : take_string(defs, fields);
	if (target)
		resolved->call_target = *target;
	return target;
}

// Out of line, so that what is done for every sample stays a few instructions.
__attribute__((noinline)) static const struct stack *
build_stack(struct rbt_definitions *defs, const struct str *def, struct rbt_resolved *resolved)
{
	struct byte_reader fields = {.rest = *def};
	struct frame_list *list = &defs->scratch_frames;
	list->depth = bytes_varint(&fields);
	RESERVE(list->frames, list->capacity, list->depth);
	const struct frame **end = list->frames + list->depth;
	for (const struct frame **frame = list->frames; frame != end; frame++) {
		const uint64_t id = bytes_varint(&fields);
		if (!rbt_fields_are_sound(defs->source->input, fields.fault))
			return NULL;
		*frame = resolve_frame(defs, id);
		if (!*frame)
			return NULL;
		// Whoever is handed a new stack looks up each of its frames by id.
		__builtin_prefetch(&(*frame)->id);
	}
	return take_stack_extension(defs, &fields, resolved) && is_within_size_limit(defs, list)
	               ? stack_table_intern(&defs->source->stacks, list->frames, list->depth)
	               : NULL;
}

bool rbt_resolve_stack(struct rbt_definitions *defs, uint64_t id, struct stack *stack,
                       struct sample *sample)
{
	const size_t index = need_index(defs, &defs->stacks, id, "stack");
	if (index == NO_INDEX)
		return false;
	struct rbt_resolved *resolved = &defs->stacks.resolved[index];
	if (!is_fresh(defs, resolved)) {
		if (trace_source_renew_if_full(defs->source))
			defs->epoch++;
		*resolved = (struct rbt_resolved){.epoch = defs->epoch};
		const struct stack *built = build_stack(defs, defs->stacks.defs[index], resolved);
		if (!built)
			return false;
		resolved->item = built->frames;
		resolved->stack_id = built->id;
		resolved->stack_depth = built->depth & 0xffffff;
	}
	*stack = (struct stack){resolved->item, resolved->stack_depth, resolved->stack_id};
	defs->source->memo = &resolved->memo;
	sample->state = resolved->stack_state;
	sample->call = (struct call){resolved->call_kind, 0, resolved->call_target};
	return true;
}

static void map_free(struct rbt_id_map *map)
{
	free(map->defs);
	free(map->resolved);
	table_free(&map->others);
	*map = (struct rbt_id_map){0};
}

void rbt_definitions_clear(struct rbt_definitions *defs)
{
	map_free(&defs->strings);
	map_free(&defs->frames);
	map_free(&defs->stacks);
	arena_reset(&defs->arena);
	defs->largest_frame = 0;
}

void rbt_definitions_free(struct rbt_definitions *defs)
{
	rbt_definitions_clear(defs);
	arena_free(&defs->arena);
	free(defs->scratch_frames.frames);
	buffer_free(&defs->scratch_name);
}
