#include "libcommon/trace/selection.h"

#include "libcommon/trace/function_name.h"

static unsigned view_detail(const struct profile_view *view)
{
	return (view->no_line ? 0U : DETAIL_LINE) | (view->with_opcode ? DETAIL_OPCODE : 0U);
}

// An `enum detail`, kept in a field that keys have no other use for.
static unsigned key_detail(const struct frame *key)
{
	return (unsigned)key->offset;
}

// The store's frames are all FRAME_PHP, so no name in a trace can be taken for one of these.
static void add_placeholders(struct trace_selection *selection)
{
	static const char *const names[KEY_FIRST_FRAME] = {"<all>", "<root>", "<leaf>"};
	for (size_t key = selection->shown.frames.count; key < KEY_FIRST_FRAME; key++)
		frame_table_intern(
			&selection->shown.frames,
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
		ids->by_frame[ids->count] = frame_table_intern(&selection->shown.frames, &key)->id;
	}
	return ids->by_frame;
}

void selection_add_key_text(const struct trace_selection *selection, uint32_t key,
                            struct buffer *out)
{
	const struct frame *frame = selection_key(selection, key);
	const struct profile_view view = {.no_line = !(key_detail(frame) & DETAIL_LINE),
	                                  .with_opcode = true};
	view_add_label(&view, frame, out);
}

uint32_t selection_chosen(const struct trace_selection *selection, enum facet facet)
{
	const struct narrowing *narrowing = &selection->narrowings[facet];
	return narrowing->is_set ? trace_store_find_value(selection->store, facet,
	                                                  buffer_str(&narrowing->value))
	                         : RANKING_NONE;
}

void selection_narrow(struct trace_selection *selection, enum facet facet, struct str value)
{
	struct narrowing *narrowing = &selection->narrowings[facet];
	narrowing->is_set = true;
	narrowing->value.len = 0;
	buffer_add_str(&narrowing->value, value);
}

// `chosen` is by facet.
static bool is_counted(const struct trace_selection *selection,
                       const struct trace_store_entry *entry, const uint32_t *chosen)
{
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		if (chosen[facet] != RANKING_NONE && chosen[facet] != entry->values[facet])
			return false;
	return entry->stack_id < selection->stack_count &&
	       selection->stack_matches[entry->stack_id];
}

void selection_rank_values(const struct trace_selection *selection, enum facet facet,
                           struct ranking *ranking)
{
	uint32_t chosen[FACET_COUNT];
	for (enum facet other = 0; other < FACET_COUNT; other++)
		chosen[other] = other == facet ? RANKING_NONE : selection_chosen(selection, other);
	for (size_t i = 0; i < trace_store_visible(selection->store); i++) {
		const struct trace_store_entry *entry = &selection->store->entries[i];
		if (is_counted(selection, entry, chosen))
			ranking_add(ranking, entry->values[facet], entry->amount);
	}
}

static bool apply_patterns(struct trace_selection *selection, struct error *err)
{
	const struct profile *all = &selection->store->profile;
	const uint32_t *keys = selection_keys_at(selection, view_detail(&selection->view));
	AUTO(free) enum frame_verdict *verdicts = xcalloc(all->frames.count, sizeof(*verdicts));
	for (size_t id = 0; id < all->frames.count; id++) {
		if (!view_judge(&selection->view, all->frames.by_id[id], &verdicts[id], err))
			return false;
		selection->shown_keys[id] =
			verdicts[id] == FRAME_HIDDEN ? PROFILE_LEFT_OUT : keys[id];
	}
	for (size_t id = 0; id < all->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(all, id);
		for (size_t i = 0; i < stack.depth && !selection->stack_matches[id]; i++)
			selection->stack_matches[id] = verdicts[stack.frames[i]] == FRAME_MATCHES;
	}
	return true;
}

static void add_up_stacks(struct trace_selection *selection)
{
	const struct trace_store *store = selection->store;
	uint32_t chosen[FACET_COUNT];
	for (enum facet facet = 0; facet < FACET_COUNT; facet++)
		chosen[facet] = selection_chosen(selection, facet);
	const struct trace_store_entry *end = store->entries + trace_store_visible(store);
	for (const struct trace_store_entry *entry = store->entries; entry != end; entry++) {
		selection->samples += entry->amount.count;
		if (is_counted(selection, entry, chosen))
			amount_add(&selection->amounts[entry->stack_id], entry->amount);
	}
	for (size_t id = 0; id < selection->stack_count; id++)
		if (selection->amounts[id].count > 0)
			profile_add_mapped(&selection->shown, profile_stack(&store->profile, id),
			                   selection->shown_keys, selection->amounts[id]);
}

static void free_counts(struct trace_selection *selection)
{
	free(selection->shown_keys);
	free(selection->amounts);
	free(selection->stack_matches);
	free(selection->figures);
}

bool selection_update(struct trace_selection *selection, struct error *err)
{
	add_placeholders(selection);
	if (selection->store_generation != selection->store->generation)
		for (size_t detail = 0; detail < DETAIL_LEVELS; detail++)
			selection->key_ids[detail].count = 0;
	selection->store_generation = selection->store->generation;

	free_counts(selection);
	profile_clear_stacks(&selection->shown);
	selection->samples = selection->shown.matched = selection->shown.weight = 0;
	selection->frame_count = selection->store->profile.frames.count;
	selection->stack_count = selection->store->profile.stacks.count;
	selection->shown_keys = xcalloc(selection->frame_count, sizeof(uint32_t));
	selection->amounts = xcalloc(selection->stack_count, sizeof(struct amount));
	selection->stack_matches = xcalloc(selection->stack_count, sizeof(bool));

	const bool ok = apply_patterns(selection, err);
	add_up_stacks(selection);
	selection->figures = figures_by_row(&selection->shown, (struct frame_rows){0});
	selection->figure_count = selection->shown.frames.count;
	selection->figures[KEY_ALL].total = selection_matched(selection);
	return ok;
}

void selection_rank_keys(const struct trace_selection *selection, bool by_total,
                         struct ranking *ranking)
{
	for (uint32_t key = KEY_FIRST_FRAME; key < selection->figure_count; key++) {
		const struct figures *figures = &selection->figures[key];
		if (figures->total.count > 0)
			ranking_add(ranking, key, by_total ? figures->total : figures->self)
				->tie_breaker =
				by_total ? figures->self.weight : figures->total.weight;
	}
}

void selection_start_tree(const struct trace_selection *selection, uint32_t key,
                          enum call_side side, struct call_tree *tree)
{
	tree->profile = &selection->shown;
	tree->side = side;
	tree->end_key = side == SIDE_CALLERS ? KEY_ROOT : KEY_LEAF;
	AUTO(free) bool *is_root = xcalloc(selection->shown.frames.count, sizeof(*is_root));
	is_root[key] = true;
	call_tree_start(tree, key, key == KEY_ALL ? NULL : is_root);
}

static bool agree_in_shared_detail(const struct frame *a, const struct frame *b)
{
	const unsigned shared = key_detail(a) & key_detail(b);
	return function_is_same(a, b) &&
	       (!(shared & DETAIL_LINE) || (a->line == b->line && str_equal(a->file, b->file))) &&
	       (!(shared & DETAIL_OPCODE) || str_equal(a->opcode, b->opcode));
}

uint32_t selection_translate(const struct trace_selection *selection, uint32_t key)
{
	if (key == KEY_NONE || key < KEY_FIRST_FRAME ||
	    key_detail(selection_key(selection, key)) == view_detail(&selection->view))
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
	free_counts(selection);
	profile_free(&selection->shown);
	buffer_free(&selection->scratch);
}
