#include "libcommon/heap/graph/text_match.h"

#include "libcommon/base/large_array.h"
#include "libcommon/base/scan.h"

enum {
	CASE_BIT = 0x20,
	LANES = 16,
	LANES_PER_WORD = 8,
};

typedef uint8_t lanes __attribute__((vector_size(LANES)));

static lanes load_folded(const char *bytes)
{
	lanes loaded;
	memcpy(&loaded, bytes, sizeof(loaded));
	return loaded | CASE_BIT;
}

// The first place from `at` where the text's first, middle and last bytes may be, or one of the
// last few places, which are too near the end to compare at once.
static size_t find_candidate(struct str all, size_t at, struct str text)
{
	const size_t middle = text.len / 2;
	const size_t last = text.len - 1;
	const uint8_t wanted[] = {(uint8_t)text.data[0] | CASE_BIT,
	                          (uint8_t)text.data[middle] | CASE_BIT,
	                          (uint8_t)text.data[last] | CASE_BIT};
	for (; at + last + LANES <= all.len; at += LANES) {
		const lanes hits = (lanes)((load_folded(all.data + at) == wanted[0]) &
		                           (load_folded(all.data + at + middle) == wanted[1]) &
		                           (load_folded(all.data + at + last) == wanted[2]));
		uint64_t words[2];
		memcpy(words, &hits, sizeof(words));
		if (words[0])
			return at + (size_t)__builtin_ctzll(words[0]) / LANES_PER_WORD;
		if (words[1])
			return at + LANES_PER_WORD +
			       (size_t)__builtin_ctzll(words[1]) / LANES_PER_WORD;
	}
	return at;
}

// The graph's texts lie end to end, so they are searched as one.
static void mark_texts(const struct graph *graph, struct str text, bool *marks)
{
	const struct str all = {graph->text_bytes, graph->text_starts[graph->text_count]};
	text_id id = 0;
	for (size_t at = 0; (at = find_candidate(all, at, text)) + text.len <= all.len;) {
		while (graph->text_starts[id + 1] <= at)
			id++;
		const size_t end = graph->text_starts[id + 1];
		const struct str here = {all.data + at, text.len};
		const bool fits = at + text.len <= end;
		marks[id] = fits && (str_equal(here, text) || str_equal_but_for_case(here, text));
		at = marks[id] || !fits ? end : at + 1;
	}
}

// Takes off `before`, and as much of `after` as was typed, unless nothing would be left.
static bool unwrap(struct str *text, struct str before, struct str after)
{
	struct str inside = *text;
	if (!scan_prefix(&inside, before))
		return false;
	while (!str_ends_with(inside, after))
		after.len--;
	inside.len -= after.len;
	if (inside.len > 0)
		*text = inside;
	return inside.len > 0;
}

struct text_match text_match_make(const struct graph *graph, struct str text)
{
	struct text_match match = {
		.graph = graph,
		.texts = large_array_new(graph->text_count, sizeof(bool)),
		.edge_kinds =
			1 << EDGE_TEXT | 1 << EDGE_PROPERTY | 1 << EDGE_KEY | 1 << EDGE_BIG_INDEX,
		.kind = node_kind_named(text),
	};
	struct str digits = text;
	unwrap(&digits, STR("["), STR("]"));
	if (!scan_whole_number(digits, &match.index))
		match.index = UINT64_MAX;

	if (unwrap(&text, STR("->"), STR(""))) {
		match.is_label_only = true;
		match.edge_kinds = 1 << EDGE_PROPERTY;
	} else if (unwrap(&text, STR("['"), STR("']"))) {
		match.is_label_only = true;
		match.edge_kinds = 1 << EDGE_KEY;
	}
	mark_texts(graph, text, match.texts);
	return match;
}
