#include "libcommon/trace/line_counts.h"

#include "libcommon/trace/function_name.h"

enum {
	OTHER_FILES, // the first frame of a profile by line
};

// A key without a line can stand for frames of several files, if each defines a function so named.
// `placed` has the key with DETAIL_LINE of each of the store's frames.
static const struct frame *find_place(const struct trace_selection *selection,
                                      const uint32_t *placed, uint32_t key)
{
	AUTO(free) uint64_t *weights = xcalloc(selection->shown.frames.count, sizeof(*weights));
	uint32_t best = KEY_NONE;
	for (size_t id = 0; id < selection->stack_count; id++) {
		const struct amount amount = selection->amounts[id];
		const struct profile_stack stack = profile_stack(&selection->store->profile, id);
		for (size_t i = 0; i < stack.depth && amount.count > 0; i++) {
			if (selection->shown_keys[stack.frames[i]] != key)
				continue;
			const uint32_t place = placed[stack.frames[i]];
			weights[place] = weight_sum(weights[place], amount.weight);
			if (best == KEY_NONE || weights[place] > weights[best])
				best = place;
		}
	}
	return best == KEY_NONE ? NULL : selection_key(selection, best);
}

// Returns the id in `by_line` of one of the store's frames, which is one more than the place of its
// line in the list.
static uint32_t note_frame(struct line_counts *counts, struct profile *by_line,
                           const struct trace_selection *selection, const uint32_t *placed,
                           uint32_t frame)
{
	const struct frame *place = selection_key(selection, placed[frame]);
	const uint32_t key = selection->shown_keys[frame];
	if (key == PROFILE_LEFT_OUT || !str_equal(place->file, counts->place->file))
		return key == PROFILE_LEFT_OUT ? PROFILE_LEFT_OUT : OTHER_FILES;
	const uint32_t id =
		frame_table_intern(&by_line->frames, &(struct frame){.line = place->line})->id;
	RESERVE(counts->lines, counts->capacity, id);
	if (id > counts->count)
		counts->lines[counts->count++] = (struct counted_line){place->line, .key = key};
	struct counted_line *line = &counts->lines[id - 1];
	line->is_of_function |= function_is_same(selection_key(selection, key), counts->place);
	if (selection->figures[key].total.weight > selection->figures[line->key].total.weight)
		line->key = key;
	return id;
}

static int compare_lines(const void *left, const void *right)
{
	const struct counted_line *a = left;
	const struct counted_line *b = right;
	return (a->number > b->number) - (a->number < b->number);
}

void line_counts_update(struct line_counts *counts, struct trace_selection *selection, uint32_t key)
{
	const uint32_t *placed = selection_keys_at(selection, DETAIL_LINE);
	counts->count = 0;
	counts->place = find_place(selection, placed, key);
	if (!counts->place || frame_file_has_no_lines(counts->place->file) ||
	    selection_key_is_native(counts->place))
		return;

	AUTO(profile_free) struct profile by_line = {0};
	frame_table_intern(&by_line.frames, &(struct frame){.function = STR("other files")});
	AUTO(free) uint32_t *ids = xcalloc(selection->frame_count, sizeof(*ids));
	AUTO(free) bool *is_noted = xcalloc(selection->frame_count, sizeof(*is_noted));
	for (size_t id = 0; id < selection->stack_count; id++) {
		if (selection->amounts[id].count == 0)
			continue;
		const struct profile_stack stack = profile_stack(&selection->store->profile, id);
		for (size_t i = 0; i < stack.depth; i++) {
			const uint32_t frame = stack.frames[i];
			if (!is_noted[frame])
				ids[frame] = note_frame(counts, &by_line, selection, placed, frame);
			is_noted[frame] = true;
		}
		profile_add_mapped(&by_line, stack, ids, selection->amounts[id]);
	}

	AUTO(free) struct figures *figures = figures_by_row(&by_line, (struct frame_rows){0});
	for (size_t i = 0; i < counts->count; i++)
		counts->lines[i].figures = figures[i + 1];
	qsort(counts->lines, counts->count, sizeof(*counts->lines), compare_lines);
}
