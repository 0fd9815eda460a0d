#include "libcommon/heap/graph/births.h"

#include "libcommon/base/hash.h"
#include "libcommon/base/sorted.h"

enum {
	MAX_JSON_PLACES = 10,
};

static int compare_numbers(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

void birth_tally_add(struct birth_tally *tally, uint32_t site, uint64_t bytes)
{
	const struct graph_site *wanted = &tally->graph->sites[site];
	const uint64_t hash = hash_pair(site, 0);
	struct table_probe probe = table_probe(&tally->index, hash);
	for (uintptr_t number; (number = (uintptr_t)table_next(&probe));)
		if (tally->sites.items[number - 1].site == wanted) {
			tally->sites.items[number - 1].site_bytes += bytes;
			return;
		}
	APPEND(&tally->sites, (struct birthplace){.site = wanted, .site_bytes = bytes});
	table_add(&tally->index, hash, (void *)tally->sites.count);
}

void birth_tally_add_nodes(struct birth_tally *tally, node_id first, node_id end)
{
	const struct graph *graph = tally->graph;
	for (size_t at = SORTED_COUNT(i, graph->birth_count, graph->births[i].node < first);
	     at < graph->birth_count && graph->births[at].node < end; at++)
		birth_tally_add(tally, graph->births[at].site, graph->births[at].bytes);
}

// Equal names have one id.
int graph_line_compare(const struct graph_line *a, const struct graph_line *b)
{
	return compare_numbers(a->file, b->file)
	               ?: compare_numbers(a->line, b->line)
	               ?: compare_numbers(a->function, b->function);
}

static int compare_sites(const void *a, const void *b)
{
	const struct birthplace *left = a, *right = b;
	return graph_line_compare(&left->site->blamed, &right->site->blamed)
	               ?: compare_numbers(right->site_bytes, left->site_bytes)
	               ?: graph_line_compare(&left->site->inner, &right->site->inner);
}

static int compare_places(const void *a, const void *b)
{
	const struct birthplace *left = a, *right = b;
	return compare_numbers(right->bytes, left->bytes)
	               ?: graph_line_compare(&left->site->blamed, &right->site->blamed);
}

struct birthplaces birth_tally_finish(struct birth_tally *tally)
{
	struct birthplaces places = tally->sites;
	table_free(&tally->index);
	*tally = (struct birth_tally){.graph = tally->graph};
	if (places.count == 0)
		return places;
	struct birthplace *items = places.items;
	qsort(items, places.count, sizeof(*items), compare_sites);
	size_t count = 0;
	for (size_t i = 0; i < places.count; i++) {
		if (count == 0 ||
		    graph_line_compare(&items[count - 1].site->blamed, &items[i].site->blamed))
			items[count++] = items[i];
		items[count - 1].bytes += items[i].site_bytes;
	}
	places.count = count;
	qsort(items, count, sizeof(*items), compare_places);
	return places;
}

struct birthplaces birthplaces_of_node(const struct graph *graph, node_id node)
{
	struct birth_tally tally = {.graph = graph};
	birth_tally_add_nodes(&tally, node, node + 1);
	return birth_tally_finish(&tally);
}

struct birthplaces birthplaces_of_retained(const struct graph *graph, node_id node)
{
	struct birth_tally tally = {.graph = graph};
	if (graph->birth_count > 0)
		birth_tally_add_nodes(&tally, node, graph_retained_end(graph, node));
	return birth_tally_finish(&tally);
}

static int compare_births(const void *a, const void *b)
{
	const struct graph_birth *left = a, *right = b;
	return compare_numbers(left->node, right->node) ?: compare_numbers(left->site, right->site);
}

uint32_t graph_births_sort(struct graph_birth *rows, size_t count)
{
	if (count == 0)
		return 0;
	qsort(rows, count, sizeof(*rows), compare_births);
	uint32_t last = 0;
	for (size_t i = 1; i < count; i++)
		if (compare_births(&rows[last], &rows[i]) == 0)
			rows[last].bytes += rows[i].bytes;
		else
			rows[++last] = rows[i];
	return last + 1;
}

static bool line_is_sound(const struct graph *graph, const struct graph_line *line)
{
	return line->function < graph->text_count && line->file < graph->text_count;
}

bool graph_births_are_sound(const struct graph *graph)
{
	for (uint32_t i = 0; i < graph->site_count; i++)
		if (!line_is_sound(graph, &graph->sites[i].blamed) ||
		    !line_is_sound(graph, &graph->sites[i].inner))
			return false;
	uint64_t total = 0, rest = 0;
	for (uint32_t i = 0; i < graph->birth_count; i++) {
		const struct graph_birth *row = &graph->births[i];
		if (row->node >= graph->node_count || row->site >= graph->site_count ||
		    (i > 0 && compare_births(row - 1, row) >= 0))
			return false;
		if (i == 0 || row[-1].node != row->node)
			rest = graph_size(graph, row->node);
		if (row->bytes == 0 || row->bytes > rest)
			return false;
		rest -= row->bytes;
		total += row->bytes;
	}
	return total == graph->summary.tracked_bytes;
}

void graph_line_add_text(struct buffer *out, const struct graph *graph,
                         const struct graph_line *line)
{
	buffer_add_str(out, graph_text(graph, line->file));
	buffer_add_char(out, ':');
	buffer_add_uint(out, line->line);
}

const struct graph_line *birthplace_via(const struct birthplace *place)
{
	const struct graph_site *site = place->site;
	return graph_line_compare(&site->blamed, &site->inner) ? &site->inner : NULL;
}

static void add_line_members(struct json_writer *json, const struct graph *graph,
                             const struct graph_line *line, uint64_t bytes)
{
	jsonw_string(json, "function", graph_text(graph, line->function));
	jsonw_string(json, "file", graph_text(graph, line->file));
	jsonw_uint(json, "line", line->line);
	jsonw_uint(json, "bytes", bytes);
}

void birthplace_add_members(struct json_writer *json, const struct graph *graph,
                            const struct birthplace *place)
{
	add_line_members(json, graph, &place->site->blamed, place->bytes);
	const struct graph_line *via = birthplace_via(place);
	if (!via)
		return;
	jsonw_open_object(json, "via");
	add_line_members(json, graph, via, place->site_bytes);
	jsonw_close_object(json);
}

void birthplaces_add_json(struct json_writer *json, const char *key, const struct graph *graph,
                          const struct birthplaces *places)
{
	if (!graph->summary.is_tracked)
		return;
	jsonw_open_array(json, key);
	for (size_t i = 0; i < MIN(places->count, MAX_JSON_PLACES); i++) {
		jsonw_open_object(json, NULL);
		birthplace_add_members(json, graph, &places->items[i]);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}

void tracking_add_json(struct json_writer *json, const struct heap_summary *summary)
{
	if (!summary->is_tracked) {
		jsonw_null(json, "tracking");
		return;
	}
	jsonw_open_object(json, "tracking");
	jsonw_uint(json, "duration_us", summary->tracked_us);
	jsonw_uint(json, "known_bytes", summary->tracked_bytes);
	jsonw_uint(json, "unknown_bytes", summary->live_bytes - summary->tracked_bytes);
	jsonw_uint(json, "lost_count", summary->tracked_lost_count);
	jsonw_bool(json, "was_too_costly", summary->tracking_was_too_costly);
	jsonw_close_object(json);
}
