#include "libcommon/trace/line_counts.h"

#include "libcommon/trace/function_name.h"

// What the store's frames are to a selection, by their ids.
struct frame_keys {
	const uint32_t *shown;
	const uint32_t *placed; // with DETAIL_LINE
	size_t count;
};

// A key without a line can stand for frames of several files, if each defines a function so named.
static const struct frame *find_place(const struct trace_selection *selection,
                                      struct frame_keys keys, uint32_t key)
{
	AUTO(free) uint64_t *weights = xcalloc(selection->keys.count, sizeof(*weights));
	uint32_t best = KEY_NONE;
	for (size_t id = 0; id < selection->path_count; id++) {
		const struct selected_stack *path = &selection->paths[id];
		const struct profile_stack stack =
			profile_stack(&selection->store->profile, path->stack_id);
		for (size_t i = 0; i < stack.depth; i++) {
			if (keys.shown[stack.frames[i]] != key ||
			    selection_hides_frame(selection, stack.frames[i]))
				continue;
			const uint32_t place = keys.placed[stack.frames[i]];
			weights[place] = weight_sum(weights[place], path->amount.weight);
			if (best == KEY_NONE || weights[place] > weights[best])
				best = place;
		}
	}
	return best == KEY_NONE ? NULL : selection_key(selection, best);
}

static int compare_lines(const void *left, const void *right)
{
	const struct counted_line *a = left;
	const struct counted_line *b = right;
	return (a->number > b->number) - (a->number < b->number);
}

static bool is_in_file(const struct line_counts *counts, const struct trace_selection *selection,
                       struct frame_keys keys, size_t frame)
{
	return !selection_hides_frame(selection, frame) &&
	       selection_figures(selection, keys.shown[frame]).total.count > 0 &&
	       str_equal(selection_key(selection, keys.placed[frame])->file, counts->place->file);
}

// Returns each frame's line, or NULL for one that is elsewhere.
static struct counted_line **list_lines(struct line_counts *counts,
                                        const struct trace_selection *selection,
                                        struct frame_keys keys)
{
	RESERVE(counts->lines, counts->capacity, keys.count);
	size_t found = 0;
	for (size_t frame = 0; frame < keys.count; frame++)
		if (is_in_file(counts, selection, keys, frame))
			counts->lines[found++] = (struct counted_line){
				.number = selection_key(selection, keys.placed[frame])->line,
				.key = KEY_NONE};
	qsort(counts->lines, found, sizeof(*counts->lines), compare_lines);
	for (size_t i = 0; i < found; i++)
		if (i == 0 || counts->lines[i].number != counts->lines[counts->count - 1].number)
			counts->lines[counts->count++] = counts->lines[i];

	struct counted_line **lines = xcalloc(keys.count, sizeof(*lines));
	for (size_t frame = 0; frame < keys.count; frame++) {
		if (!is_in_file(counts, selection, keys, frame))
			continue;
		const struct counted_line wanted = {
			.number = selection_key(selection, keys.placed[frame])->line};
		lines[frame] = bsearch(&wanted, counts->lines, counts->count, sizeof(wanted),
		                       compare_lines);
	}
	return lines;
}

static void note_key(struct counted_line *line, const struct trace_selection *selection,
                     uint32_t key, const struct frame *place)
{
	const uint64_t weight = selection_figures(selection, key).total.weight;
	line->is_of_function |= function_is_same(selection_key(selection, key), place);
	if (line->key == KEY_NONE || weight > line->key_weight) {
		line->key = key;
		line->key_weight = weight;
	}
}

static void add_samples(struct line_counts *counts, const struct trace_selection *selection,
                        struct frame_keys keys)
{
	AUTO(free) struct counted_line **lines = list_lines(counts, selection, keys);
	for (uint32_t id = 0; id < selection->path_count; id++) {
		const struct selected_stack *path = &selection->paths[id];
		const struct profile_stack stack =
			profile_stack(&selection->store->profile, path->stack_id);
		size_t innermost = 0;
		while (selection_hides_frame(selection, stack.frames[innermost]))
			innermost++;
		for (size_t i = innermost; i < stack.depth; i++) {
			struct counted_line *line = lines[stack.frames[i]];
			if (!line)
				continue;
			note_key(line, selection, keys.shown[stack.frames[i]], counts->place);
			if (i == innermost)
				amount_add(&line->figures.self, path->amount);
			if (line->figures.last_path != id + 1)
				amount_add(&line->figures.total, path->amount);
			line->figures.last_path = id + 1;
		}
	}
}

void line_counts_update(struct line_counts *counts, struct trace_selection *selection, uint32_t key)
{
	const struct frame_keys keys = {selection_keys_at(selection, selection->detail),
	                                selection_keys_at(selection, DETAIL_LINE),
	                                selection->store->profile.frames.count};
	counts->count = 0;
	counts->place = selection_figures(selection, key).total.count > 0
	                        ? find_place(selection, keys, key)
	                        : NULL;
	if (!counts->place || frame_file_has_no_lines(counts->place->file) ||
	    selection_key_is_native(counts->place))
		return;
	add_samples(counts, selection, keys);
	size_t kept = 0;
	for (size_t i = 0; i < counts->count; i++)
		if (counts->lines[i].figures.total.count > 0)
			counts->lines[kept++] = counts->lines[i];
	counts->count = kept;
}
