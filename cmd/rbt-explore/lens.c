#include "cmd/rbt-explore/lens.h"

#include "libcommon/trace/function_name.h"

enum verdict {
	VERDICT_HIDDEN = 1,
	VERDICT_MATCHES = 2,
};

// The store's frames are all FRAME_PHP, so no name in a trace can be taken for one of these.
static void add_placeholders(struct lens *lens)
{
	static const char *const names[KEY_FIRST_FRAME] = {"<all>", "<root>", "<leaf>"};
	for (size_t key = lens->keys.count; key < KEY_FIRST_FRAME; key++)
		frame_table_intern(&lens->keys, &(struct frame){.function = str_from(names[key]),
		                                                .kind = FRAME_NATIVE});
}

const uint32_t *lens_keys_at(struct lens *lens, unsigned detail)
{
	const struct frame_table *frames = &lens->store->profile.frames;
	struct key_ids *ids = &lens->key_ids[detail];
	RESERVE(ids->by_frame, ids->capacity, frames->count);
	for (; ids->count < frames->count; ids->count++) {
		const struct frame *frame = frames->by_id[ids->count];
		struct frame key = detail & DETAIL_LINE ? *frame : function_of(frame);
		lens->scratch.len = 0;
		path_maps_apply(lens->path_maps, key.file, &lens->scratch);
		key.file = buffer_str(&lens->scratch);
		key.offset = detail;
		key.opcode = detail & DETAIL_OPCODE ? frame->opcode : STR("");
		ids->by_frame[ids->count] = frame_table_intern(&lens->keys, &key)->id;
	}
	return ids->by_frame;
}

void lens_add_key_text(const struct lens *lens, uint32_t key, struct buffer *out)
{
	const struct frame *frame = lens_key(lens, key);
	const struct view view = {.no_line = !(lens_key_detail(frame) & DETAIL_LINE),
	                          .with_opcode = true};
	view_add_label(&view, frame, out);
}

struct lens_gate lens_gate(const struct lens *lens, enum facet ignored)
{
	struct lens_gate gate = {0};
	for (enum facet facet = 0; facet < FACET_COUNT; facet++) {
		const struct narrowing *narrowing = &lens->narrowings[facet];
		gate.is_open[facet] = facet == ignored || !narrowing->is_set;
		if (!gate.is_open[facet])
			gate.values[facet] =
				store_find_value(lens->store, facet, buffer_str(&narrowing->value));
	}
	return gate;
}

void lens_narrow(struct lens *lens, enum facet facet, struct str value)
{
	struct narrowing *narrowing = &lens->narrowings[facet];
	narrowing->is_set = true;
	narrowing->value.len = 0;
	buffer_add_str(&narrowing->value, value);
}

// By the store's stack id.
static struct amount *add_up_stacks(struct lens *lens)
{
	const struct store *store = lens->store;
	struct amount *amounts = xcalloc(store->profile.stacks.count, sizeof(*amounts));
	const struct lens_gate gate = lens_gate(lens, FACET_COUNT);
	lens->samples = 0;
	const struct store_entry *end = store->entries + store_visible(store);
	for (const struct store_entry *entry = store->entries; entry != end; entry++) {
		lens->samples += entry->amount.count;
		if (entry->stack_id != PROFILE_LEFT_OUT && lens_gate_admits(&gate, entry))
			amount_add(&amounts[entry->stack_id], entry->amount);
	}
	return amounts;
}

static bool judge_frame(struct lens *lens, uint32_t id, struct error *err)
{
	const struct frame *frame = lens->store->profile.frames.by_id[id];
	bool is_hidden = false;
	bool matches = true;
	if ((lens->hide && !frame_pattern_test(lens->hide, frame, &is_hidden, err)) ||
	    (lens->match && !frame_pattern_test(lens->match, frame, &matches, err)))
		return false;
	lens->verdicts[id] = is_hidden ? VERDICT_HIDDEN : matches ? VERDICT_MATCHES : 0;
	return true;
}

static bool judge_frames(struct lens *lens, struct error *err)
{
	free(lens->verdicts);
	lens->verdict_count = lens->store->profile.frames.count;
	lens->verdicts = xcalloc(lens->verdict_count, sizeof(*lens->verdicts));
	for (uint32_t id = 0; id < lens->verdict_count; id++)
		if (!judge_frame(lens, id, err))
			return false;
	return true;
}

bool lens_hides_frame(const struct lens *lens, size_t frame_id)
{
	return frame_id >= lens->verdict_count || (lens->verdicts[frame_id] & VERDICT_HIDDEN);
}

// Writes the keys of the frames that are not hidden. Returns their number, or 0 if none matches.
static uint32_t list_keys(const struct lens *lens, struct profile_stack stack,
                          const uint32_t *key_of, uint32_t *keys)
{
	uint32_t kept = 0;
	unsigned all_verdicts = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		const uint8_t verdict = lens->verdicts[stack.frames[i]];
		all_verdicts |= verdict;
		if (!(verdict & VERDICT_HIDDEN))
			keys[kept++] = key_of[stack.frames[i]];
	}
	return all_verdicts & VERDICT_MATCHES ? kept : 0;
}

static bool find_paths(struct lens *lens, struct error *err)
{
	const struct profile *profile = &lens->store->profile;
	const uint32_t *key_of = lens_keys_at(lens, lens->detail);
	AUTO(free) struct amount *amounts = add_up_stacks(lens);
	if (!judge_frames(lens, err))
		return false;
	RESERVE(lens->paths, lens->path_capacity, profile->stacks.count);
	RESERVE(lens->steps, lens->step_capacity,
	        profile->stacks.arena.bytes / sizeof(*lens->steps));
	lens->stack_count = profile->stacks.count;
	free(lens->stack_matches);
	lens->stack_matches = xcalloc(lens->stack_count, sizeof(*lens->stack_matches));
	size_t step_count = 0;
	for (uint32_t id = 0; id < profile->stacks.count; id++) {
		const uint32_t depth = list_keys(lens, profile_stack(profile, id), key_of,
		                                 lens->steps + step_count);
		const struct path path = {step_count, depth, id, amounts[id]};
		lens->stack_matches[id] = path.depth > 0;
		if (path.depth == 0 || path.amount.count == 0)
			continue;
		lens->paths[lens->path_count++] = path;
		step_count += path.depth;
	}
	return true;
}

static void add_up_keys(struct lens *lens)
{
	free(lens->figures);
	lens->figure_count = lens->keys.count;
	lens->figures = xcalloc(lens->figure_count, sizeof(*lens->figures));
	lens->matched = (struct amount){0};
	for (uint32_t id = 0; id < lens->path_count; id++) {
		const struct path path = lens->paths[id];
		const uint32_t *keys = lens->steps + path.first;
		amount_add(&lens->matched, path.amount);
		amount_add(&lens->figures[keys[0]].self, path.amount);
		for (size_t i = 0; i < path.depth; i++) {
			struct figures *figures = &lens->figures[keys[i]];
			if (figures->last_path != id + 1)
				amount_add(&figures->total, path.amount);
			figures->last_path = id + 1;
		}
	}
	lens->figures[KEY_ALL].total = lens->matched;
}

bool lens_update(struct lens *lens, struct error *err)
{
	add_placeholders(lens);
	if (lens->store_generation != lens->store->generation)
		for (size_t detail = 0; detail < DETAIL_LEVELS; detail++)
			lens->key_ids[detail].count = 0;
	lens->store_generation = lens->store->generation;
	lens->path_count = 0;
	const bool ok = find_paths(lens, err);
	if (!ok)
		lens->path_count = 0;
	add_up_keys(lens);
	return ok;
}

static bool are_akin(const struct frame *a, const struct frame *b)
{
	const unsigned shared = lens_key_detail(a) & lens_key_detail(b);
	return function_is_same(a, b) &&
	       (!(shared & DETAIL_LINE) || (a->line == b->line && str_equal(a->file, b->file))) &&
	       (!(shared & DETAIL_OPCODE) || str_equal(a->opcode, b->opcode));
}

uint32_t lens_translate(const struct lens *lens, uint32_t key)
{
	if (key == KEY_NONE || key < KEY_FIRST_FRAME ||
	    lens_key_detail(lens_key(lens, key)) == lens->detail)
		return key;
	uint32_t best = key;
	for (uint32_t other = KEY_FIRST_FRAME; other < lens->figure_count; other++) {
		const struct amount total = lens->figures[other].total;
		if (total.count > 0 && are_akin(lens_key(lens, key), lens_key(lens, other)) &&
		    (best == key || total.weight > lens->figures[best].total.weight))
			best = other;
	}
	return best;
}

void lens_free(struct lens *lens)
{
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		buffer_free(&lens->narrowings[facet].value);
	for (size_t detail = 0; detail < DETAIL_LEVELS; detail++)
		free(lens->key_ids[detail].by_frame);
	free(lens->verdicts);
	free(lens->stack_matches);
	free(lens->paths);
	free(lens->steps);
	free(lens->figures);
	frame_table_free(&lens->keys);
	buffer_free(&lens->scratch);
}
