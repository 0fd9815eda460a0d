#include "libcommon/heap/graph/closures.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/hash.h"

static struct closure_row *row_of(struct table *table, struct closure_row *rows,
                                  const struct graph *graph, const struct graph_source *source)
{
	const uint64_t hash = hash_pair(source->file, source->line);
	struct table_probe probe = table_probe(table, hash);
	struct closure_row *row;
	while ((row = table_next(&probe)))
		if (row->file_text == source->file && row->line == source->line)
			return row;
	row = &rows[table->count];
	*row = (struct closure_row){.file = graph_text(graph, source->file),
	                            .line = source->line,
	                            .file_text = source->file};
	table_add(table, hash, row);
	return row;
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
	struct closure_row *rows = xcalloc(graph->source_count, sizeof(*rows));
	AUTO(free) node_id *ends = NULL;
	for (uint32_t i = 0; i < graph->source_count; i++) {
		const node_id node = graph->sources[i].node;
		if (graph->kinds[node] != NODE_OBJECT)
			continue;
		if (!ends)
			ends = graph_retained_ends(graph);
		struct closure_row *row = row_of(&table, rows, graph, &graph->sources[i]);
		row->count++;
		if (node >= row->retained_end) {
			row->retained_bytes += graph_retained(graph, node);
			row->retained_end = ends[node];
		}
	}

	qsort(rows, table.count, sizeof(*rows), compare_rows);
	return (struct closures){rows, table.count};
}
