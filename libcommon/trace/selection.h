// The store as the user has chosen to see it: which samples count, and which frames are one.
//
// A key is a frame at some level of detail. Its id holds for the whole run, whatever is read.
#pragma once

#include "libcommon/base/path_map.h"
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

// A stack that has samples, less its hidden frames.
struct selected_stack {
	size_t first; // its place in `steps`, where the innermost key comes first
	uint32_t depth;
	uint32_t stack_id;
	struct amount amount;
};

struct figures {
	struct amount self;
	struct amount total;
	uint32_t last_path; // one more than the last that was added to `total`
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
	unsigned detail;
	struct pattern *match;
	struct pattern *hide;
	struct narrowing narrowings[FACET_COUNT];

	uint64_t samples; // before any choice
	struct amount matched;
	struct selected_stack *paths;
	size_t path_count;
	uint32_t *steps;
	struct figures *figures; // by key; use selection_figures()
	size_t figure_count;

	struct frame_table keys;
	uint8_t *verdicts; // of the patterns, by the store's frame id
	size_t verdict_count;
	bool *stack_matches; // by the store's stack id
	size_t stack_count;
	struct key_ids key_ids[DETAIL_LEVELS];
	uint64_t store_generation;
	size_t path_capacity;
	size_t step_capacity;
	struct buffer scratch;
};

// Fails if a pattern's matcher gives up, and then shows no sample.
bool selection_update(struct trace_selection *selection, struct error *err);

static inline const struct frame *selection_key(const struct trace_selection *selection,
                                                uint32_t key)
{
	return selection->keys.by_id[key];
}

// An `enum detail`, kept in a field that keys have no other use for.
static inline unsigned selection_key_detail(const struct frame *key)
{
	return (unsigned)key->offset;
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

// Whether the patterns let one of the store's stacks count, whatever the narrowings.
static inline bool selection_matches_stack(const struct trace_selection *selection,
                                           uint32_t stack_id)
{
	return stack_id < selection->stack_count && selection->stack_matches[stack_id];
}

// Also true of a frame that came after the last selection_update().
bool selection_hides_frame(const struct trace_selection *selection, size_t frame_id);

// FUNCTION FILE:LINE [OPCODE], as far as the key goes.
void selection_add_key_text(const struct trace_selection *selection, uint32_t key,
                            struct buffer *out);

// The key of each of the store's frames, until the next selection_update().
const uint32_t *selection_keys_at(struct trace_selection *selection, unsigned detail);

// The heaviest key at the present detail that has all that both levels know in common with `key`.
// Without one it is `key` itself.
uint32_t selection_translate(const struct trace_selection *selection, uint32_t key);

// Whether an entry passes the narrowings, but for that of `ignored`, which may be FACET_COUNT.
struct facet_filter {
	uint32_t values[FACET_COUNT];
	bool is_open[FACET_COUNT];
};

struct facet_filter selection_filter(const struct trace_selection *selection, enum facet ignored);

static inline bool facet_filter_admits(const struct facet_filter *allowed,
                                       const struct trace_store_entry *entry)
{
	for (size_t facet = 0; facet < FACET_COUNT; facet++)
		if (!allowed->is_open[facet] && allowed->values[facet] != entry->values[facet])
			return false;
	return true;
}

void selection_narrow(struct trace_selection *selection, enum facet facet, struct str value);

void selection_free(struct trace_selection *selection);
