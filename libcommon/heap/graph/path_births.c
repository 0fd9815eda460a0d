#include "libcommon/heap/graph/path_births.h"

#include "libcommon/base/sorted.h"
#include "libcommon/heap/graph/paths.h"

enum {
	MAX_JSON_HOLDERS = 5,
};

struct path_birth {
	uint32_t rank; // of the path
	path_id path;
	uint32_t site;
	uint32_t bypassed;
	uint64_t bytes;
};

// Paths are ranked in preorder, so the rows of a path and of all longer ones lie together.
struct path_births {
	struct path_birth *items; // by rank
	size_t count;
	size_t capacity;
	uint32_t *ranks; // by path
	uint32_t *spans; // by path: how many start with it
};

static void rank_paths(struct path_births *births, const struct path_tree *tree)
{
	uint32_t *spans = births->spans = xcalloc(tree->count, sizeof(*spans));
	uint32_t *ranks = births->ranks = xcalloc(tree->count, sizeof(*ranks));
	for (path_id path = tree->count - 1; path > PATH_ROOT; path--) {
		// For now, the distance from its parent.
		ranks[path] = spans[tree->paths[path].parent] + 1;
		spans[tree->paths[path].parent] += ++spans[path];
	}
	spans[PATH_ROOT] = 1;
	for (path_id path = PATH_ROOT + 1; path < tree->count; path++)
		ranks[path] += ranks[tree->paths[path].parent];
}

static void add_row(struct path_births *births, struct table *index, struct path_birth more)
{
	const uint64_t hash = hash_pair((uint64_t)more.path << 32 | more.site, more.bypassed);
	struct table_probe probe = table_probe(index, hash);
	for (uintptr_t number; (number = (uintptr_t)table_next(&probe));) {
		struct path_birth *row = &births->items[number - 1];
		if (row->path == more.path && row->site == more.site &&
		    row->bypassed == more.bypassed) {
			row->bytes += more.bytes;
			return;
		}
	}
	APPEND(births, more);
	table_add(index, hash, (void *)births->count);
}

struct path_births *path_births_new(const struct path_view *view, const uint32_t *bypassed)
{
	const struct graph *graph = view->graph;
	if (graph->birth_count == 0)
		return NULL;
	struct path_births *births = xcalloc(1, sizeof(*births));
	RESERVE(births->items, births->capacity, 1);
	rank_paths(births, view->tree);
	AUTO(table_free) struct table index = {0};
	for (uint32_t i = 0; i < graph->birth_count; i++) {
		const struct graph_birth birth = graph->births[i];
		const path_id path = view->node_paths[birth.node];
		add_row(births, &index,
		        (struct path_birth){births->ranks[path], path, birth.site,
		                            bypassed[birth.node], birth.bytes});
	}
	// A row starts with its rank, as a graph's does with its node.
	qsort(births->items, births->count, sizeof(*births->items), graph_compare_rows);
	return births;
}

void path_births_free(struct path_births *births)
{
	if (!births)
		return;
	free(births->items);
	free(births->ranks);
	free(births->spans);
	free(births);
}

struct birthplaces birthplaces_of_path(const struct path_view *view, path_id path,
                                       enum path_extent extent)
{
	const struct path_births *births = view->births;
	if (!births)
		return (struct birthplaces){0};
	const uint32_t first = births->ranks[path];
	const uint32_t step = extent == PATH_RETAINED && path != PATH_ROOT
	                              ? UINT32_C(1) << view->tree->paths[path].depth
	                              : 0;
	struct birth_tally tally = {.graph = view->graph};
	for (size_t at = SORTED_COUNT(i, births->count, births->items[i].rank < first);
	     at < births->count && births->items[at].rank < first + births->spans[path]; at++)
		if (!(births->items[at].bypassed & step))
			birth_tally_add(&tally, births->items[at].site, births->items[at].bytes);
	return birth_tally_finish(&tally);
}

void path_add_allocated_at(struct json_writer *json, const struct path_view *view, path_id path,
                           enum path_extent extent)
{
	AUTO(birthplaces_free) struct birthplaces places = birthplaces_of_path(view, path, extent);
	birthplaces_add_json(json, "allocated_at", view->graph, &places);
	if (!view->graph->summary.is_tracked)
		jsonw_null(json, "allocated_at");
}

struct held_part {
	const struct graph_line *line;
	struct line_holder holder;
};

static int compare_parts(const void *a, const void *b)
{
	const struct held_part *left = a, *right = b;
	return graph_line_compare(left->line, right->line)
	               ?: (left->holder.path > right->holder.path) -
	                          (left->holder.path < right->holder.path);
}

static int compare_holders(const void *a, const void *b)
{
	const struct line_holder *left = a, *right = b;
	if (left->bytes != right->bytes)
		return left->bytes > right->bytes ? -1 : 1;
	return (left->path > right->path) - (left->path < right->path);
}

// Sums the line's parts by container, into `holders`.
static void list_holders(struct held_line *line, struct line_holder *holders,
                         const struct held_part *parts, size_t part_count)
{
	const struct graph_line *wanted = &line->place.site->blamed;
	size_t count = 0;
	for (size_t at = SORTED_COUNT(i, part_count, graph_line_compare(parts[i].line, wanted) < 0);
	     at < part_count && graph_line_compare(parts[at].line, wanted) == 0; at++) {
		if (count == 0 || holders[count - 1].path != parts[at].holder.path)
			holders[count++].path = parts[at].holder.path;
		holders[count - 1].bytes += parts[at].holder.bytes;
	}
	qsort(holders, count, sizeof(*holders), compare_holders);
	line->holders = holders;
	line->holder_count = count;
}

static enum line_scope scope_of(const struct path_view *view, path_id container)
{
	const struct path_step step = view->tree->paths[container].step;
	if (step.kind == STEP_TEXT && str_equal(step.text, STR("{code}")))
		return LINES_OF_ENGINE;
	return path_has_values(view, container) || path_origin(view, container) != NODE_ENGINE
	               ? LINES_OF_VALUES
	               : LINES_OF_ENGINE;
}

struct held_lines held_lines_find(const struct path_view *view, enum line_scope scope)
{
	const struct path_births *births = view->births;
	if (!births)
		return (struct held_lines){0};
	AUTO(free) struct held_part *parts = xcalloc(births->count, sizeof(*parts));
	struct birth_tally tally = {.graph = view->graph};
	size_t count = 0;
	for (size_t i = 0; i < births->count; i++) {
		const struct path_birth *row = &births->items[i];
		const path_id container = path_container(view, row->path);
		if (!(scope_of(view, container) & scope))
			continue;
		birth_tally_add(&tally, row->site, row->bytes);
		parts[count++] = (struct held_part){&view->graph->sites[row->site].blamed,
		                                    {container, row->bytes}};
	}
	qsort(parts, count, sizeof(*parts), compare_parts);

	AUTO(birthplaces_free) struct birthplaces places = birth_tally_finish(&tally);
	struct held_lines lines = {.items = xcalloc(places.count, sizeof(*lines.items)),
	                           .count = places.count,
	                           .holders = xcalloc(count, sizeof(*lines.holders))};
	for (size_t i = 0, used = 0; i < places.count; used += lines.items[i++].holder_count) {
		lines.items[i].place = places.items[i];
		lines.bytes += places.items[i].bytes;
		list_holders(&lines.items[i], lines.holders + used, parts, count);
	}
	return lines;
}

void held_lines_free(struct held_lines *lines)
{
	free(lines->items);
	free(lines->holders);
	*lines = (struct held_lines){0};
}

void held_line_add_members(struct json_writer *json, const struct path_view *view,
                           const struct held_line *line)
{
	birthplace_add_members(json, view->graph, &line->place);
	AUTO(buffer_free) struct buffer text = {0};
	jsonw_open_array(json, "held_by");
	for (size_t i = 0; i < MIN(line->holder_count, MAX_JSON_HOLDERS); i++, text.len = 0) {
		path_add_text(&text, view->tree, line->holders[i].path);
		jsonw_open_object(json, NULL);
		jsonw_string(json, "path", buffer_str(&text));
		jsonw_uint(json, "bytes", line->holders[i].bytes);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}
