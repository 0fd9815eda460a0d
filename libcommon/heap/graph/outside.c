#include "libcommon/heap/graph/outside.h"

#include "libcommon/base/large_array.h"

struct graph_outside graph_outside_of(const struct graph *graph, node_id node)
{
	const struct graph_outside *row =
		graph->outside_count ? bsearch(&node, graph->outside, graph->outside_count,
	                                       sizeof(*graph->outside), graph_compare_rows)
				     : NULL;
	return row ? *row : (struct graph_outside){.node = node};
}

struct graph_outside *graph_outside_sum(const struct graph *graph, const struct graph_outside *own,
                                        size_t own_count, uint32_t *count)
{
	// By node: one more than its row, or 0. Few nodes have one, so few pages are touched.
	AUTO(free) uint32_t *places = xcalloc(graph->node_count, sizeof(*places));
	struct graph_outside *rows = NULL;
	size_t capacity = 0;
	RESERVE(rows, capacity, 1);
	*count = 0;
	for (size_t i = 0; i < own_count; i++) {
		for (node_id node = own[i].node; !places[node]; node = graph->dominators[node]) {
			RESERVE(rows, capacity, *count + 1);
			rows[*count] = (struct graph_outside){.node = node};
			places[node] = ++*count;
		}
		struct graph_outside *row = &rows[places[own[i].node] - 1];
		row->own_bytes += own[i].own_bytes;
		row->shares_with = MAX(row->shares_with, own[i].shares_with);
	}
	qsort(rows, *count, sizeof(*rows), graph_compare_rows);
	for (uint32_t i = 0; i < *count; i++)
		places[rows[i].node] = i + 1;
	for (uint32_t i = *count; i-- > 0;) {
		rows[i].retained_bytes += rows[i].own_bytes;
		if (i > 0)
			rows[places[graph->dominators[rows[i].node]] - 1].retained_bytes +=
				rows[i].retained_bytes;
	}
	return rows;
}

uint64_t summary_other_resident(const struct heap_summary *summary)
{
	const uint64_t known = summary->shared_bytes + summary->file_bytes + summary->real_bytes +
	                       summary->malloc_used_bytes - summary->malloc_unwritten_bytes +
	                       summary->malloc_idle_bytes;
	return summary->rss_bytes - MIN(summary->rss_bytes, known);
}

void summary_add_malloc_unknown(struct buffer *out, const struct heap_summary *summary)
{
	const struct str why = summary->malloc_unknown;
	if (str_equal(why, MALLOC_UNKNOWN_OTHER) && summary->malloc_name.len > 0) {
		buffer_add_str(out, STR("the process uses "));
		buffer_add_str(out, summary->malloc_name);
		buffer_add_str(out, STR(", and only glibc's malloc can be read"));
	} else if (str_equal(why, MALLOC_UNKNOWN_OTHER)) {
		buffer_add_str(out,
		               STR("the process does not use the malloc of a shared glibc, and no "
		                   "other can be read"));
	} else if (str_equal(why, MALLOC_UNKNOWN_NOT_IN_DUMP)) {
		buffer_add_str(out,
		               STR("the dump lacks that memory. Take one with heap-dump, without "
		                   "--exclude-heap"));
	} else if (str_equal(why, MALLOC_UNKNOWN_UNREADABLE)) {
		buffer_add_str(out,
		               STR("its records do not add up, as when it is caught at work or the "
		                   "dump has only part of them. Take another dump"));
	} else {
		buffer_add_str(
			out, STR("an older heap-graph made this graph. Run it on the dump again"));
	}
}

void outside_add_bytes(struct json_writer *json, const char *key,
                       const struct heap_summary *summary, uint64_t bytes)
{
	jsonw_uint_or_null(json, key, summary_knows_malloc(summary), bytes);
}

static void add_collector(struct json_writer *json, const struct heap_summary *summary)
{
	if (!summary->gc_is_known) {
		jsonw_null(json, "collector");
		return;
	}
	jsonw_open_object(json, "collector");
	jsonw_bool(json, "is_enabled", summary->gc_is_enabled);
	jsonw_uint(json, "runs", summary->gc_runs);
	jsonw_uint(json, "collected", summary->gc_collected);
	jsonw_uint(json, "roots", summary->gc_roots);
	jsonw_uint(json, "threshold", summary->gc_threshold);
	jsonw_close_object(json);
}

void summary_add_outside_json(struct json_writer *json, const struct heap_summary *summary)
{
	const bool knows_malloc = summary_knows_malloc(summary);
	const bool is_split = summary->anonymous_bytes > 0;
	jsonw_open_object(json, "outside");
	outside_add_bytes(json, "malloc_used_bytes", summary, summary->malloc_used_bytes);
	outside_add_bytes(json, "malloc_free_bytes", summary, summary->malloc_free_bytes);
	outside_add_bytes(json, "malloc_held_bytes", summary, summary->malloc_held_bytes);
	outside_add_bytes(json, "malloc_idle_bytes", summary, summary->malloc_idle_bytes);
	jsonw_uint_or_null(json, "shared_bytes", is_split, summary->shared_bytes);
	jsonw_uint_or_null(json, "file_bytes", is_split, summary->file_bytes);
	jsonw_uint_or_null(json, "other_bytes", is_split && knows_malloc,
	                   summary_other_resident(summary));
	if (knows_malloc)
		jsonw_null(json, "malloc_unknown");
	else
		jsonw_string(json, "malloc_unknown",
		             summary->malloc_unknown.len ? summary->malloc_unknown
		                                         : STR("old_graph"));
	jsonw_close_object(json);
	add_collector(json, summary);
}
