// A store as the user has chosen to see it: which samples count, and which frames are one. The
// result is a profile of its own, whose frames are keys.
//
// A key is a frame at some level of detail. Its id holds for the whole run, whatever is read.
#pragma once

#include "libcommon/base/path_map.h"
#include "libcommon/trace/call_tree.h"
#include "libcommon/trace/trace_store.h"

enum {
	KEY_ALL,  // stands for every sample
	KEY_ROOT, // the caller of an outermost frame
	KEY_LEAF, // the callee of an innermost one
	KEY_FIRST_FRAME,
};

#define KEY_NONE UINT32_MAX

enum detail {
	DETAIL_LINE = 1,
	DETAIL_OPCODE = 2,
	DETAIL_LEVELS = 4,
};

struct narrowing {
	bool is_set;
	struct buffer value;
};

struct key_ids {
	uint32_t *by_frame;
	size_t count;
	size_t capacity;
};

struct trace_selection {
	// The choices, which selection_update() brings into effect. The patterns are borrowed.
	const struct trace_store *store;
	const struct path_maps *path_maps;
	struct profile_view view;
	struct narrowing narrowings[FACET_COUNT];

	uint64_t samples; // before any choice
	struct profile shown;
	struct figures *figures; // by key; use selection_figures()
	size_t figure_count;

	// By the ids of those frames and stacks of the store that the last update saw.
	uint32_t *shown_keys; // PROFILE_LEFT_OUT for a hidden frame
	size_t frame_count;
	struct amount *amounts; // of the samples that count
	bool *stack_matches;    // whatever the narrowings
	size_t stack_count;

	struct key_ids key_ids[DETAIL_LEVELS];
	uint64_t store_generation;
	struct buffer scratch;
};

// Fails if a pattern's matcher gives up, and then shows no sample.
bool selection_update(struct trace_selection *selection, struct error *err);

static inline const struct frame *selection_key(const struct trace_selection *selection,
                                                uint32_t key)
{
	return selection->shown.frames.by_id[key];
}

// For a key with DETAIL_LINE. The file of such a key is a module's name.
static inline bool selection_key_is_native(const struct frame *key)
{
	return key->line == 0 && !frame_file_has_no_lines(key->file);
}

static inline struct figures selection_figures(const struct trace_selection *selection,
                                               uint32_t key)
{
	return key < selection->figure_count ? selection->figures[key] : (struct figures){0};
}

// All the samples that count.
static inline struct amount selection_matched(const struct trace_selection *selection)
{
	return (struct amount){selection->shown.matched, selection->shown.weight};
}

// FUNCTION FILE:LINE [OPCODE], as far as the key goes.
void selection_add_key_text(const struct trace_selection *selection, uint32_t key,
                            struct buffer *out);

// The key of each of the store's frames, until the next selection_update().
const uint32_t *selection_keys_at(struct trace_selection *selection, unsigned detail);

// The heaviest key at the present detail that has all that both levels know in common with `key`.
// Without one it is `key` itself.
uint32_t selection_translate(const struct trace_selection *selection, uint32_t key);

// Adds each key that has samples, by its self or its total.
void selection_rank_keys(const struct trace_selection *selection, bool by_total,
                         struct ranking *ranking);

// Adds each value of the facet, with what would count if that value were chosen.
void selection_rank_values(const struct trace_selection *selection, enum facet facet,
                           struct ranking *ranking);

// The tree holds until the next selection_update(). Its `end_key` is KEY_ROOT or KEY_LEAF.
void selection_start_tree(const struct trace_selection *selection, uint32_t key,
                          enum call_side side, struct call_tree *tree);

// The id of the facet's chosen value, or RANKING_NONE if all count.
uint32_t selection_chosen(const struct trace_selection *selection, enum facet facet);

void selection_narrow(struct trace_selection *selection, enum facet facet, struct str value);

void selection_free(struct trace_selection *selection);
