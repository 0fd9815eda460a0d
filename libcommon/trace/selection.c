#include "libcommon/trace/selection.h"

#include "libcommon/trace/function_name.h"

enum verdict {
	VERDICT_HIDDEN = 1,
	VERDICT_MATCHES = 2,
};

// The store's frames are all FRAME_PHP, so no name in a trace can be taken for one of these.
static void add_placeholders(struct trace_selection *selection)
{
	static const char *const names[KEY_FIRST_FRAME] = {"<all>", "<root>", "<leaf>"};
	for (size_t key = selection->keys.count; key < KEY_FIRST_FRAME; key++)
		frame_table_intern(
			&selection->keys,
			&(struct frame){.function = str_from(names[key]), .kind = FRAME_NATIVE});
}

const uint32_t *selection_keys_at(struct trace_selection *selection, unsigned detail)
{
	const struct frame_table *frames = &selection->store->profile.frames;
	struct key_ids *ids = &selection->key_ids[detail];
	RESERVE(ids->by_frame, ids->capacity, frames->count);
	for (; ids->count < frames->count; ids->count++) {
		const struct frame *frame = frames->by_id[ids->count];
		struct frame key = detail & DETAIL_LINE ? *frame : function_of(frame);
		selection->scratch.len = 0;
		path_maps_apply(selection->path_maps, key.file, &selection->scratch);
		key.file = buffer_str(&selection->scratch);
		key.offset = detail;
		key.opcode = detail & DETAIL_OPCODE ? frame->opcode : STR("");
		ids->by_frame[ids->count] = frame_table_intern(&selection->keys, &key)->id;
	}
	return ids->by_frame;
}

void selection_add_key_text(const struct trace_selection *selection, uint32_t key,
                            struct buffer *out)
{
	const struct frame *frame = selection_key(selection, key);
	const struct profile_view view = {.no_line = !(selection_key_detail(frame) & DETAIL_LINE),
	                                  .with_opcode = true};
	view_add_label(&view, frame, out);
}

struct facet_filter selection_filter(const struct trace_selection *selection, enum facet ignored)
{
	struct facet_filter allowed = {0};
	for (enum facet facet = 0; facet < FACET_COUNT; facet++) {
		const struct narrowing *narrowing = &selection->narrowings[facet];
		allowed.is_open[facet] = facet == ignored || !narrowing->is_set;
		if (!allowed.is_open[facet])
			allowed.values[facet] = trace_store_find_value(
				selection->store, facet, buffer_str(&narrowing->value));
	}
	return allowed;
}

void selection_narrow(struct trace_selection *selection, enum facet facet, struct str value)
{
	struct narrowing *narrowing = &selection->narrowings[facet];
	narrowing->is_set = true;
	narrowing->value.len = 0;
	buffer_add_str(&narrowing->value, value);
}

// By the store's stack id.
static struct amount *add_up_stacks(struct trace_selection *selection)
{
	const struct trace_store *store = selection->store;
	struct amount *amounts = xcalloc(store->profile.stacks.count, sizeof(*amounts));
	const struct facet_filter allowed = selection_filter(selection, FACET_COUNT);
	selection->samples = 0;
	const struct trace_store_entry *end = store->entries + trace_store_visible(store);
	for (const struct trace_store_entry *entry = store->entries; entry != end; entry++) {
		selection->samples += entry->amount.count;
		if (entry->stack_id != PROFILE_LEFT_OUT && facet_filter_admits(&allowed, entry))
			amount_add(&amounts[entry->stack_id], entry->amount);
	}
	return amounts;
}

static bool judge_frame(struct trace_selection *selection, uint32_t id, struct error *err)
{
	const struct frame *frame = selection->store->profile.frames.by_id[id];
	bool is_hidden = false;
	bool matches = true;
	if ((selection->hide && !frame_pattern_test(selection->hide, frame, &is_hidden, err)) ||
	    (selection->match && !frame_pattern_test(selection->match, frame, &matches, err)))
		return false;
	selection->verdicts[id] = is_hidden ? VERDICT_HIDDEN : matches ? VERDICT_MATCHES : 0;
	return true;
}

static bool judge_frames(struct trace_selection *selection, struct error *err)
{
	free(selection->verdicts);
	selection->verdict_count = selection->store->profile.frames.count;
	selection->verdicts = xcalloc(selection->verdict_count, sizeof(*selection->verdicts));
	for (uint32_t id = 0; id < selection->verdict_count; id++)
		if (!judge_frame(selection, id, err))
			return false;
	return true;
}

bool selection_hides_frame(const struct trace_selection *selection, size_t frame_id)
{
	return frame_id >= selection->verdict_count ||
	       (selection->verdicts[frame_id] & VERDICT_HIDDEN);
}

// Writes the keys of the frames that are not hidden. Returns their number, or 0 if none matches.
static uint32_t list_keys(const struct trace_selection *selection, struct profile_stack stack,
                          const uint32_t *key_of, uint32_t *keys)
{
	uint32_t kept = 0;
	unsigned all_verdicts = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		const uint8_t verdict = selection->verdicts[stack.frames[i]];
		all_verdicts |= verdict;
		if (!(verdict & VERDICT_HIDDEN))
			keys[kept++] = key_of[stack.frames[i]];
	}
	return all_verdicts & VERDICT_MATCHES ? kept : 0;
}

static bool find_paths(struct trace_selection *selection, struct error *err)
{
	const struct profile *profile = &selection->store->profile;
	const uint32_t *key_of = selection_keys_at(selection, selection->detail);
	AUTO(free) struct amount *amounts = add_up_stacks(selection);
	if (!judge_frames(selection, err))
		return false;
	RESERVE(selection->paths, selection->path_capacity, profile->stacks.count);
	RESERVE(selection->steps, selection->step_capacity,
	        profile->stacks.arena.bytes / sizeof(*selection->steps));
	selection->stack_count = profile->stacks.count;
	free(selection->stack_matches);
	selection->stack_matches =
		xcalloc(selection->stack_count, sizeof(*selection->stack_matches));
	size_t step_count = 0;
	for (uint32_t id = 0; id < profile->stacks.count; id++) {
		const uint32_t depth = list_keys(selection, profile_stack(profile, id), key_of,
		                                 selection->steps + step_count);
		const struct selected_stack path = {step_count, depth, id, amounts[id]};
		selection->stack_matches[id] = path.depth > 0;
		if (path.depth == 0 || path.amount.count == 0)
			continue;
		selection->paths[selection->path_count++] = path;
		step_count += path.depth;
	}
	return true;
}

static void add_up_keys(struct trace_selection *selection)
{
	free(selection->figures);
	selection->figure_count = selection->keys.count;
	selection->figures = xcalloc(selection->figure_count, sizeof(*selection->figures));
	selection->matched = (struct amount){0};
	for (uint32_t id = 0; id < selection->path_count; id++) {
		const struct selected_stack path = selection->paths[id];
		const uint32_t *keys = selection->steps + path.first;
		amount_add(&selection->matched, path.amount);
		amount_add(&selection->figures[keys[0]].self, path.amount);
		for (size_t i = 0; i < path.depth; i++) {
			struct figures *figures = &selection->figures[keys[i]];
			if (figures->last_path != id + 1)
				amount_add(&figures->total, path.amount);
			figures->last_path = id + 1;
		}
	}
	selection->figures[KEY_ALL].total = selection->matched;
}

bool selection_update(struct trace_selection *selection, struct error *err)
{
	add_placeholders(selection);
	if (selection->store_generation != selection->store->generation)
		for (size_t detail = 0; detail < DETAIL_LEVELS; detail++)
			selection->key_ids[detail].count = 0;
	selection->store_generation = selection->store->generation;
	selection->path_count = 0;
	const bool ok = find_paths(selection, err);
	if (!ok)
		selection->path_count = 0;
	add_up_keys(selection);
	return ok;
}

static bool agree_in_shared_detail(const struct frame *a, const struct frame *b)
{
	const unsigned shared = selection_key_detail(a) & selection_key_detail(b);
	return function_is_same(a, b) &&
	       (!(shared & DETAIL_LINE) || (a->line == b->line && str_equal(a->file, b->file))) &&
	       (!(shared & DETAIL_OPCODE) || str_equal(a->opcode, b->opcode));
}

uint32_t selection_translate(const struct trace_selection *selection, uint32_t key)
{
	if (key == KEY_NONE || key < KEY_FIRST_FRAME ||
	    selection_key_detail(selection_key(selection, key)) == selection->detail)
		return key;
	uint32_t best = key;
	for (uint32_t other = KEY_FIRST_FRAME; other < selection->figure_count; other++) {
		const struct amount total = selection->figures[other].total;
		if (total.count > 0 &&
		    agree_in_shared_detail(selection_key(selection, key),
		                           selection_key(selection, other)) &&
		    (best == key || total.weight > selection->figures[best].total.weight))
			best = other;
	}
	return best;
}

void selection_free(struct trace_selection *selection)
{
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		buffer_free(&selection->narrowings[facet].value);
	for (size_t detail = 0; detail < DETAIL_LEVELS; detail++)
		free(selection->key_ids[detail].by_frame);
	free(selection->verdicts);
	free(selection->stack_matches);
	free(selection->paths);
	free(selection->steps);
	free(selection->figures);
	frame_table_free(&selection->keys);
	buffer_free(&selection->scratch);
}
