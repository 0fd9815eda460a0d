#include "cmd/rbt-explore/line_tally.h"

#include "libcommon/trace/function_name.h"

// What the store's frames are to a lens, by their ids.
struct frame_keys {
	const uint32_t *shown;
	const uint32_t *placed; // with DETAIL_LINE
	size_t count;
};

// A key without a line can stand for frames of several files, if each defines a function so named.
static const struct frame *find_place(const struct lens *lens, struct frame_keys keys, uint32_t key)
{
	AUTO(free) uint64_t *weights = xcalloc(lens->keys.count, sizeof(*weights));
	uint32_t best = KEY_NONE;
	for (size_t id = 0; id < lens->path_count; id++) {
		const struct path *path = &lens->paths[id];
		const struct profile_stack stack =
			profile_stack(&lens->store->profile, path->stack_id);
		for (size_t i = 0; i < stack.depth; i++) {
			if (keys.shown[stack.frames[i]] != key ||
			    lens_hides_frame(lens, stack.frames[i]))
				continue;
			const uint32_t place = keys.placed[stack.frames[i]];
			weights[place] = weight_sum(weights[place], path->amount.weight);
			if (best == KEY_NONE || weights[place] > weights[best])
				best = place;
		}
	}
	return best == KEY_NONE ? NULL : lens_key(lens, best);
}

static int compare_lines(const void *left, const void *right)
{
	const struct tallied_line *a = left;
	const struct tallied_line *b = right;
	return (a->number > b->number) - (a->number < b->number);
}

static bool is_in_file(const struct line_tally *tally, const struct lens *lens,
                       struct frame_keys keys, size_t frame)
{
	return !lens_hides_frame(lens, frame) &&
	       lens_figures(lens, keys.shown[frame]).total.count > 0 &&
	       str_equal(lens_key(lens, keys.placed[frame])->file, tally->place->file);
}

// Returns each frame's line, or NULL for one that is elsewhere.
static struct tallied_line **list_lines(struct line_tally *tally, const struct lens *lens,
                                        struct frame_keys keys)
{
	RESERVE(tally->lines, tally->capacity, keys.count);
	size_t found = 0;
	for (size_t frame = 0; frame < keys.count; frame++)
		if (is_in_file(tally, lens, keys, frame))
			tally->lines[found++] = (struct tallied_line){
				.number = lens_key(lens, keys.placed[frame])->line,
				.key = KEY_NONE};
	qsort(tally->lines, found, sizeof(*tally->lines), compare_lines);
	for (size_t i = 0; i < found; i++)
		if (i == 0 || tally->lines[i].number != tally->lines[tally->count - 1].number)
			tally->lines[tally->count++] = tally->lines[i];

	struct tallied_line **lines = xcalloc(keys.count, sizeof(*lines));
	for (size_t frame = 0; frame < keys.count; frame++) {
		if (!is_in_file(tally, lens, keys, frame))
			continue;
		const struct tallied_line wanted = {
			.number = lens_key(lens, keys.placed[frame])->line};
		lines[frame] =
			bsearch(&wanted, tally->lines, tally->count, sizeof(wanted), compare_lines);
	}
	return lines;
}

static void note_key(struct tallied_line *line, const struct lens *lens, uint32_t key,
                     const struct frame *place)
{
	const uint64_t weight = lens_figures(lens, key).total.weight;
	line->is_of_function |= function_is_same(lens_key(lens, key), place);
	if (line->key == KEY_NONE || weight > line->key_weight) {
		line->key = key;
		line->key_weight = weight;
	}
}

static void add_samples(struct line_tally *tally, const struct lens *lens, struct frame_keys keys)
{
	AUTO(free) struct tallied_line **lines = list_lines(tally, lens, keys);
	for (uint32_t id = 0; id < lens->path_count; id++) {
		const struct path *path = &lens->paths[id];
		const struct profile_stack stack =
			profile_stack(&lens->store->profile, path->stack_id);
		size_t innermost = 0;
		while (lens_hides_frame(lens, stack.frames[innermost]))
			innermost++;
		for (size_t i = innermost; i < stack.depth; i++) {
			struct tallied_line *line = lines[stack.frames[i]];
			if (!line)
				continue;
			note_key(line, lens, keys.shown[stack.frames[i]], tally->place);
			if (i == innermost)
				amount_add(&line->figures.self, path->amount);
			if (line->figures.last_path != id + 1)
				amount_add(&line->figures.total, path->amount);
			line->figures.last_path = id + 1;
		}
	}
}

void line_tally_count(struct line_tally *tally, struct lens *lens, uint32_t key)
{
	const struct frame_keys keys = {lens_keys_at(lens, lens->detail),
	                                lens_keys_at(lens, DETAIL_LINE),
	                                lens->store->profile.frames.count};
	tally->count = 0;
	tally->place = lens_figures(lens, key).total.count > 0 ? find_place(lens, keys, key) : NULL;
	if (!tally->place || frame_file_has_no_lines(tally->place->file) ||
	    lens_key_is_native(tally->place))
		return;
	add_samples(tally, lens, keys);
	size_t kept = 0;
	for (size_t i = 0; i < tally->count; i++)
		if (tally->lines[i].figures.total.count > 0)
			tally->lines[kept++] = tally->lines[i];
	tally->count = kept;
}
