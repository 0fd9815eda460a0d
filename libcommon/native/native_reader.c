#include "libcommon/native/native_reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "libcommon/native/fiber.h"
#include "libcommon/native/perf_map.h"
#include "libcommon/native/placement.h"
#include "libcommon/trace/stack.h"

#define PERF_MAP_RETRY_NS NS_PER_SECOND

enum {
	// Room for the outermost frame itself.
	ROOT_FRAME_BYTES = 256,
	MAX_C_STACKS = 8,
};

struct native_cache {
	pthread_mutex_t lock;
	struct module_set modules;
	struct perf_map_set perf_maps;
};

struct native_reader {
	struct native_cache *cache;
	const struct interpreter *php;
	struct frame_table *frames;
	struct stack_style style;
	struct stack_copy copies[MAX_C_STACKS]; // the running one, and then each resumer's
	size_t copy_count;
	struct code_map map;
	struct perf_map *perf_map;
	int64_t perf_map_sought_ns;
	struct c_stack c_stack;
	struct frame_placement placement;

	struct frame_list merged;
	uint32_t php_added;
	uint32_t *depths; // in `merged`, of each PHP frame
	size_t depth_capacity;
	struct stack stack;
	struct annotation_list notes;
};

struct native_cache *native_cache_new(struct error *err)
{
	if (!machine.elf_machine) {
		error_set(err, "C frames can be read only on x86-64 and aarch64");
		return NULL;
	}
	if (!cfi_load_library(err))
		return NULL;
	struct native_cache *cache = xcalloc(1, sizeof(*cache));
	pthread_mutex_init(&cache->lock, NULL);
	return cache;
}

void native_cache_free(struct native_cache *cache)
{
	modules_free(&cache->modules);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}

struct native_reader *native_reader_new(struct native_cache *cache, const struct interpreter *php,
                                        pid_t pid, struct frame_table *frames,
                                        const struct stack_style *style)
{
	struct native_reader *reader = xcalloc(1, sizeof(*reader));
	reader->cache = cache;
	reader->php = php;
	reader->frames = frames;
	reader->style = *style;
	reader->map =
		(struct code_map){.modules = &cache->modules, .space = php->space, .pid = pid};
	return reader;
}

void native_reader_free(struct native_reader *reader)
{
	pthread_mutex_lock(&reader->cache->lock);
	code_map_free(&reader->map);
	if (reader->perf_map)
		perf_map_close(&reader->cache->perf_maps, reader->perf_map);
	pthread_mutex_unlock(&reader->cache->lock);

	for (size_t i = 0; i < MAX_C_STACKS; i++)
		buffer_free(&reader->copies[i].bytes);
	free(reader->c_stack.frames);
	free(reader->placement.runs);
	free(reader->merged.frames);
	free(reader->depths);
	annotation_list_free(&reader->notes);
	free(reader);
}

struct stack_copy *native_reader_copy(struct native_reader *reader)
{
	return &reader->copies[0];
}

void native_reader_copy_resumers(struct native_reader *reader,
                                 const struct stack_reader *php_reader)
{
	reader->copy_count = 1;
	const size_t calls = stack_reader_call_count(php_reader);
	for (size_t i = 0; i < calls && reader->copy_count < MAX_C_STACKS; i++)
		if (fiber_has_base_at(php_reader, i))
			stack_copy_switched(&reader->copies[reader->copy_count++],
			                    reader->php->space,
			                    fiber_find_resumer_stack(reader->php, php_reader, i));
}

void native_reader_take(struct native_reader *reader, const uint64_t *registers, remote_addr start,
                        struct str bytes)
{
	struct stack_copy *copy = &reader->copies[0];
	reader->copy_count = 1;
	stack_copy_set_registers(copy, registers);
	copy->start = start;
	buffer_add_str(&copy->bytes, bytes);
}

// Code without a name goes by the address of its start, so that its samples still add up.
static const struct frame *intern(struct native_reader *reader, const struct code_region *region,
                                  const char *name, uint64_t start, uint64_t addr)
{
	char number[24];
	if (!name)
		snprintf(number, sizeof(number), "0x%" PRIx64, start);
	const struct frame frame = {
		.function = str_from(name ? name : number),
		.file = region->name,
		.offset = addr - start,
		.kind = FRAME_NATIVE,
	};
	return frame_table_intern(reader->frames, &frame);
}

static const struct routine *find_generated(struct native_reader *reader, remote_addr addr)
{
	const int64_t now = monotonic_ns();
	if (!reader->perf_map && now - reader->perf_map_sought_ns >= PERF_MAP_RETRY_NS) {
		reader->perf_map_sought_ns = now;
		reader->perf_map = perf_map_open(&reader->cache->perf_maps, reader->map.pid);
	}
	if (!reader->perf_map)
		return NULL;
	perf_map_refresh(reader->perf_map);
	return perf_map_find(reader->perf_map, addr);
}

static const struct frame *name_frame(struct native_reader *reader, const struct c_frame *frame)
{
	const struct code_region *region = frame->region;
	struct code_place *place = frame->place;
	if (!place) {
		const struct routine *routine =
			region->kind == CODE_FILE
				? NULL
				: find_generated(reader, frame->pc - frame->is_return);
		return routine ? intern(reader, region, routine->name, routine->start, frame->pc)
		               : intern(reader, region, NULL, region->mapping.start, frame->pc);
	}
	if (!place->frame || place->frame_generation != reader->frames->generation) {
		place->frame =
			intern(reader, region, place->function, place->function_start, place->addr);
		place->frame_generation = reader->frames->generation;
	}
	return place->frame;
}

static const struct frame *marker(struct native_reader *reader, const char *name, struct str file)
{
	const struct frame frame = {
		.function = str_from(name), .file = file, .line = FRAME_NO_LINE};
	return frame_table_intern(reader->frames, &frame);
}

static void add_php_frames(struct native_reader *reader, const struct stack *php, uint32_t end)
{
	for (; reader->php_added < MIN(end, php->depth); reader->php_added++) {
		reader->depths[reader->php_added] = (uint32_t)reader->merged.depth;
		frame_list_add(&reader->merged, php->frames[reader->php_added]);
	}
}

static void add_c_frames(struct native_reader *reader, size_t start, size_t end)
{
	for (size_t i = start; i < end; i++)
		frame_list_add(&reader->merged, name_frame(reader, &reader->c_stack.frames[i]));
}

// Adds one C stack, and the PHP frames that have a place in it.
static void interleave(struct native_reader *reader, const struct stack *php)
{
	const struct frame_placement *placement = &reader->placement;
	size_t next_c = 0;
	for (size_t i = 0; i < placement->count; i++) {
		const struct php_run *run = &placement->runs[i];
		if (run->c_frame == PLACEMENT_NONE)
			continue;
		add_c_frames(reader, next_c, run->c_frame);
		next_c = run->c_frame;
		add_php_frames(reader, php, run->depth_end);
	}
	add_c_frames(reader, next_c, reader->c_stack.count);
}

// Returns whether no C frame is missing.
static bool add_c_stacks(struct native_reader *reader, const struct stack_reader *php_reader,
                         const struct stack *php)
{
	struct frame_placement *placement = &reader->placement;
	struct c_stack *c_stack = &reader->c_stack;
	for (size_t i = 0, first_call = 0; i < reader->copy_count; i++) {
		struct stack_copy *copy = &reader->copies[i];
		unwind(c_stack, copy, &reader->map);
		placement_find(placement, php_reader, first_call, reader->php->layout, c_stack,
		               copy);
		interleave(reader, php);
		copy->expected_end =
			placement->has_c_root
				? c_stack->frames[c_stack->count - 1].sp + ROOT_FRAME_BYTES
				: 0;
		if (!placement->has_c_root || !placement->is_in_fiber)
			return placement->has_c_root;
		first_call = placement->next_call;
	}
	return false;
}

// The frames that are left out, and whether a marker stands for them.
struct gap {
	uint32_t start;
	uint32_t len;
	bool is_marked;
};

static struct gap apply_limits(struct native_reader *reader)
{
	const struct stack_style *style = &reader->style;
	const uint32_t depth = (uint32_t)reader->merged.depth;
	const uint32_t outer =
		style->keeps_outer ? MIN(style->outer_depth, SAMPLE_MAX_DEPTH - 1) : 0;
	const uint32_t inner = MIN(style->max_depth, SAMPLE_MAX_DEPTH - 1 - outer);
	if (depth <= inner + outer)
		return (struct gap){depth, 0, false};

	const struct gap gap = {inner, depth - inner - outer,
	                        style->keeps_outer || inner < style->max_depth};
	const struct frame **frames = reader->merged.frames;
	if (gap.is_marked) {
		char name[32] = "<elided>";
		if (style->keeps_outer)
			snprintf(name, sizeof(name), "<elided:%u>", gap.len);
		frames[inner] = marker(reader, name, STR("<elided>"));
		memmove(frames + inner + 1, frames + inner + gap.len, outer * sizeof(*frames));
	}
	reader->merged.depth = inner + gap.is_marked + outer;
	return gap;
}

static void move_notes(struct native_reader *reader, const struct annotation_list *notes,
                       struct gap gap)
{
	reader->notes.count = 0;
	for (size_t i = 0; notes && i < notes->count; i++) {
		struct annotation note = notes->items[i];
		if (note.above_frame) {
			const uint32_t depth = reader->depths[note.above_frame - 1];
			if (depth - gap.start < gap.len)
				continue;
			note.above_frame =
				1 + (depth < gap.start ? depth : depth - gap.len + gap.is_marked);
		}
		annotation_list_add(&reader->notes, note);
	}
}

struct merged_stack native_reader_merge(struct native_reader *reader,
                                        const struct stack_reader *php_reader,
                                        const struct stack *php_stack,
                                        const struct annotation_list *notes)
{
	const struct stack php = php_stack ? *php_stack : (struct stack){0};
	RESERVE(reader->depths, reader->depth_capacity, php.depth);
	reader->merged.depth = reader->php_added = 0;

	pthread_mutex_lock(&reader->cache->lock);
	modules_trim(&reader->cache->modules);
	code_map_refresh(&reader->map, reader->copies[0].registers.pc);
	const bool is_whole = add_c_stacks(reader, php_reader, &php);
	pthread_mutex_unlock(&reader->cache->lock);

	if (!is_whole)
		frame_list_add(&reader->merged,
		               marker(reader, "<c-frames-missing>", STR("<unknown>")));
	add_php_frames(reader, &php, php.depth);
	move_notes(reader, notes, apply_limits(reader));
	reader->stack = (struct stack){.frames = reader->merged.frames,
	                               .depth = (uint32_t)reader->merged.depth};
	return (struct merged_stack){&reader->stack, &reader->notes, !is_whole};
}
