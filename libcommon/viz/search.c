#include "libcommon/viz/search.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/scan.h"

enum {
	CASE_BIT = 0x20,
	ADDRESS_DIGITS = 16,
};

static bool is_letter(char byte)
{
	return (byte | CASE_BIT) >= 'a' && (byte | CASE_BIT) <= 'z';
}

static bool starts_with_folded(const char *bytes, struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if ((bytes[i] ^ text.data[i]) & (is_letter(text.data[i]) ? ~CASE_BIT : ~0))
			return false;
	return true;
}

// The graph's texts lie end to end, so memchr() can pass over many at once.
static void mark_texts(const struct graph *graph, struct str text, char first, bool *marks)
{
	const char *const bytes = graph->text_bytes;
	const size_t total = graph->text_starts[graph->text_count];
	text_id id = 0;
	for (size_t at = 0; at < total;) {
		const char *found = memchr(bytes + at, first, total - at);
		if (!found)
			return;
		at = (size_t)(found - bytes);
		while (graph->text_starts[id + 1] <= at)
			id++;
		const size_t end = graph->text_starts[id + 1];
		marks[id] = marks[id] || (end - at >= text.len && starts_with_folded(found, text));
		at = marks[id] ? end : at + 1;
	}
}

// 0 if the text is not one.
static uint64_t parse_address(struct str text)
{
	if (!scan_prefix(&text, STR("0x")) || text.len > ADDRESS_DIGITS)
		return 0;
	uint64_t address = 0;
	for (size_t i = 0; i < text.len; i++) {
		const int digit = scan_hex_digit(text.data[i]);
		if (digit < 0)
			return 0;
		address = address << 4 | (uint64_t)digit;
	}
	return address;
}

// Keeps the largest `limit` in order, of `seen` so far.
static void rank(const struct graph *graph, node_id node, node_id *nodes, size_t seen, size_t limit)
{
	const uint64_t bytes = graph_retained(graph, node);
	size_t hole = MIN(seen, limit);
	for (; hole > 0 && graph_retained(graph, nodes[hole - 1]) < bytes; hole--)
		if (hole < limit)
			nodes[hole] = nodes[hole - 1];
	if (hole < limit)
		nodes[hole] = node;
}

size_t viz_search(const struct graph *graph, struct str text, node_id *nodes, size_t limit)
{
	if (text.len == 0)
		return 0;
	AUTO(free) bool *marks = xcalloc(graph->text_count, sizeof(*marks));
	mark_texts(graph, text, text.data[0], marks);
	if (is_letter(text.data[0]))
		mark_texts(graph, text, (char)(text.data[0] ^ CASE_BIT), marks);
	const uint64_t address = parse_address(text);
	uint64_t id = 0;
	if (!scan_prefix(&text, STR("#")) || !scan_whole_number(text, &id))
		id = NODE_NONE;

	size_t count = 0;
	for (node_id node = GRAPH_ROOT + 1; node < graph->node_count; node++) {
		const edge_id edge = graph->path_edges[node];
		if (marks[graph->names[node]] || node == id ||
		    (edge_has_text(graph->edge_kinds[edge]) && marks[graph->labels[edge]]) ||
		    (address && graph->addresses[node] == address))
			rank(graph, node, nodes, count++, limit);
	}
	return count;
}
