#include "libcommon/web/heap_page/first_data.h"

#include "libcommon/heap/graph/summary_output.h"
#include "libcommon/heap/items/item_json.h"
#include "libcommon/web/heap_page/state.h"

static void add_summary(struct json_writer *json, const struct graph *graph)
{
	AUTO(buffer_free) struct buffer text = {0};
	summary_add_title(&text, &graph->summary);
	jsonw_string(json, "origin", buffer_str(&text));
	text.len = 0;
	summary_add_warning(&text, &graph->summary);
	jsonw_string(json, "doubts", buffer_str(&text));
	summary_add_json(json, graph);
}

void viz_add_first_data(struct buffer *out, struct viz *viz, const struct viz_page_options *opts,
                        size_t max_items)
{
	const struct findings *findings = viz->findings;
	struct item_tree *tree = viz_lock(viz);
	struct item *root = item_tree_node(tree, GRAPH_ROOT);
	struct json_writer json = {.out = out, .spells_bad_bytes = true};
	jsonw_open_object(&json, NULL);
	jsonw_string(&json, "title", opts->title);
	jsonw_bool(&json, "is_live", opts->is_live);
	add_summary(&json, tree->graph);

	jsonw_open_array(&json, "findings");
	for (size_t i = 0; i < findings->count; i++)
		finding_add_json(&json, findings->items[i]);
	jsonw_close_array(&json);

	AUTO(free) struct item_place *places = xcalloc(findings->count + 1, sizeof(*places));
	jsonw_open_array(&json, "finding_places");
	for (size_t i = 0; i < findings->count; i++) {
		const node_id node = tree->view->totals[findings->items[i]->path].example;
		if (findings->items[i]->path != PATH_ROOT)
			item_tree_place(tree, root, node, &places[i]);
		place_add_json(&json, NULL, &places[i]);
	}
	jsonw_close_array(&json);

	AUTO(excerpt_free)
	struct excerpt excerpt = excerpt_choose(tree, root, max_items, places, findings->count);
	excerpt_add_json(&json, "root", tree, &excerpt);
	jsonw_close_object(&json);
	viz_unlock(viz);
}
