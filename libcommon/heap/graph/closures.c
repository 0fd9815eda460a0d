#include "libcommon/heap/graph/closures.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/hash.h"

struct closure_group {
	struct closure_row row;
	text_id file;
	node_id retained_end; // of its last closure that none of the others retains
};

static struct closure_group *group_of(struct table *table, struct closure_group *groups,
                                      const struct graph *graph, const struct graph_source *source)
{
	const uint64_t hash = hash_pair(source->file, source->line);
	struct table_probe probe = table_probe(table, hash);
	struct closure_group *group;
	while ((group = table_next(&probe)))
		if (group->file == source->file && group->row.line == source->line)
			return group;
	group = &groups[table->count];
	*group = (struct closure_group){
		.row = {graph_text(graph, source->file), source->line, 0, 0}, .file = source->file};
	table_add(table, hash, group);
	return group;
}

static int compare_rows(const void *a, const void *b)
{
	const struct closure_row *left = a, *right = b;
	if (left->retained_bytes != right->retained_bytes)
		return left->retained_bytes > right->retained_bytes ? -1 : 1;
	const int order = str_compare(left->file, right->file);
	return order ? order : (left->line > right->line) - (left->line < right->line);
}

struct closures closures_find(const struct graph *graph)
{
	AUTO(table_free) struct table table = {0};
	AUTO(free) struct closure_group *groups = xcalloc(graph->source_count, sizeof(*groups));
	AUTO(free) node_id *ends = NULL;
	for (uint32_t i = 0; i < graph->source_count; i++) {
		const node_id node = graph->sources[i].node;
		if (graph->kinds[node] != NODE_OBJECT)
			continue;
		if (!ends)
			ends = graph_retained_ends(graph);
		struct closure_group *group = group_of(&table, groups, graph, &graph->sources[i]);
		group->row.count++;
		if (node >= group->retained_end) {
			group->row.retained_bytes += graph_retained(graph, node);
			group->retained_end = ends[node];
		}
	}

	struct closures closures = {xcalloc(table.count, sizeof(*closures.rows)), table.count};
	for (size_t i = 0; i < closures.count; i++)
		closures.rows[i] = groups[i].row;
	qsort(closures.rows, closures.count, sizeof(*closures.rows), compare_rows);
	return closures;
}

void closures_free(struct closures *closures)
{
	free(closures->rows);
	*closures = (struct closures){0};
}
