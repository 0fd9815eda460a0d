#include "libcommon/trace/diff/pairing.h"

#include <inttypes.h>

#include "libcommon/trace/diff/moved_closures.h"
#include "libcommon/trace/function_name.h"

struct paired_function {
	struct movable movable;    // first, so that a partner is a function too
	const struct frame *frame; // in the later profile's file
	// The same for all that could be one another after an edit: a class's closures in one file.
	uint32_t family;
};

struct side_functions {
	const struct profile *profile;
	const struct str *files; // by frame id, or NULL for the frames' own
	struct frame_table table;
	uint32_t *ids;                 // in that table, by frame id
	struct paired_function *items; // by that id
};

static const struct paired_function *partner_of(const struct paired_function *function)
{
	return (const struct paired_function *)function->movable.partner;
}

static struct frame frame_of(const struct side_functions *functions, size_t frame_id)
{
	struct frame frame = *functions->profile->frames.by_id[frame_id];
	if (functions->files)
		frame.file = functions->files[frame_id];
	return frame;
}

static void list_functions(struct side_functions *functions, struct string_table *families)
{
	const size_t frame_count = functions->profile->frames.count;
	functions->ids = xcalloc(frame_count, sizeof(*functions->ids));
	for (size_t id = 0; id < frame_count; id++) {
		const struct frame frame = frame_of(functions, id);
		const struct frame function = function_of(&frame);
		functions->ids[id] = frame_table_intern(&functions->table, &function)->id;
	}

	functions->items = xcalloc(functions->table.count, sizeof(*functions->items));
	AUTO(buffer_free) struct buffer family = {0};
	for (size_t id = 0; id < functions->table.count; id++) {
		struct paired_function *function = &functions->items[id];
		function->frame = functions->table.by_id[id];
		family.len = 0;
		if (function->frame->file.len > 0)
			function->movable.line = function_split(function->frame, &family);
		else
			buffer_add_str(&family, function->frame->function);
		function->family = (uint32_t)string_table_intern(families, buffer_str(&family));
	}
}

static void note_calls(const struct side_functions *functions)
{
	for (size_t id = 0; id < functions->profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(functions->profile, id);
		struct paired_function *callee = NULL;
		for (size_t depth = 0; depth < stack.depth; depth++) {
			struct paired_function *caller =
				&functions->items[functions->ids[stack.frames[depth]]];
			caller->movable.samples = weight_sum(caller->movable.samples, stack.count);
			if (callee) {
				neighbours_add(&caller->movable.callees, callee->family);
				neighbours_add(&callee->movable.callers, caller->family);
			}
			callee = caller;
		}
	}
}

static const struct paired_function *function_at(struct movable *const *item)
{
	return (const struct paired_function *)*item;
}

// Of two on one line, the longer name is that of the inner closure.
static int compare_places(const void *left, const void *right)
{
	const struct paired_function *a = function_at(left);
	const struct paired_function *b = function_at(right);
	if (a->family != b->family)
		return a->family < b->family ? -1 : 1;
	if (a->movable.line != b->movable.line)
		return a->movable.line < b->movable.line ? -1 : 1;
	if (a->frame->function.len != b->frame->function.len)
		return a->frame->function.len < b->frame->function.len ? -1 : 1;
	return str_compare(a->frame->function, b->frame->function);
}

static struct movable **sorted(const struct side_functions *functions)
{
	struct movable **list = xcalloc(functions->table.count, sizeof(*list));
	for (size_t id = 0; id < functions->table.count; id++)
		list[id] = &functions->items[id].movable;
	qsort((void *)list, functions->table.count, sizeof(*list), compare_places);
	return list;
}

static struct movables take_family(struct movables *rest, uint32_t family)
{
	struct movables taken = {rest->items, 0};
	while (taken.count < rest->count &&
	       function_at(&rest->items[taken.count])->family == family)
		taken.count++;
	*rest = (struct movables){rest->items + taken.count, rest->count - taken.count};
	return taken;
}

static void pair_families(const struct side_functions *sides, size_t family_count)
{
	AUTO(free) struct movable **before = sorted(&sides[BEFORE]);
	AUTO(free) struct movable **after = sorted(&sides[AFTER]);
	struct movables rest_before = {before, sides[BEFORE].table.count};
	struct movables rest_after = {after, sides[AFTER].table.count};
	for (uint32_t family = 0; family < family_count; family++)
		moved_closures_pair(take_family(&rest_before, family),
		                    take_family(&rest_after, family));
}

static bool has_moved(const struct paired_function *function)
{
	const struct movable *own = &function->movable;
	return own->partner && own->line > 0 && own->partner->line > 0 &&
	       own->line != own->partner->line;
}

static void add_name(const struct side_functions *functions, enum when when, size_t frame_id,
                     struct buffer *out)
{
	const struct paired_function *own = &functions->items[functions->ids[frame_id]];
	const struct paired_function *later =
		when == BEFORE && partner_of(own) ? partner_of(own) : own;
	if (!functions->profile->view.no_line) {
		struct frame frame = frame_of(functions, frame_id);
		frame.function = later->frame->function;
		if (later->frame->file.len > 0)
			frame.file = later->frame->file;
		frame_add_key(&frame, out);
		return;
	}
	function_add_name(later->frame, out);
	// This also tells it from a closure that used to be on its line.
	if (has_moved(later))
		buffer_printf(out, " (was line %" PRId64 ")", later->movable.partner->line);
}

static uint32_t *name_frames(const struct side_functions *functions, enum when when,
                             struct string_table *names)
{
	uint32_t *ids = xcalloc(functions->profile->frames.count, sizeof(*ids));
	AUTO(buffer_free) struct buffer name = {0};
	for (size_t id = 0; id < functions->profile->frames.count; id++) {
		name.len = 0;
		add_name(functions, when, id, &name);
		ids[id] = (uint32_t)string_table_intern(names, buffer_str(&name));
	}
	return ids;
}

struct pairing pairing_make(const struct profile *before, const struct profile *after)
{
	struct pairing pairing = {.folders = moved_folders_find(before, after)};
	struct side_functions sides[] = {{before, .files = pairing.folders.files},
	                                 {.profile = after}};
	AUTO(string_table_free) struct string_table families = {0};
	for (enum when when = 0; when < WHEN_COUNT; when++) {
		list_functions(&sides[when], &families);
		note_calls(&sides[when]);
	}
	pair_families(sides, families.count);
	for (enum when when = 0; when < WHEN_COUNT; when++)
		pairing.name_ids[when] = name_frames(&sides[when], when, &pairing.names);
	for (size_t id = 0; id < sides[AFTER].table.count && after->view.no_line; id++)
		pairing.moved_count += has_moved(&sides[AFTER].items[id]);

	for (enum when when = 0; when < WHEN_COUNT; when++) {
		frame_table_free(&sides[when].table);
		free(sides[when].ids);
		free(sides[when].items);
	}
	return pairing;
}

void pairing_free(struct pairing *pairing)
{
	string_table_free(&pairing->names);
	for (enum when when = 0; when < WHEN_COUNT; when++)
		free(pairing->name_ids[when]);
	moved_folders_free(&pairing->folders);
}
