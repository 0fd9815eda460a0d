#include "libcommon/heap/graph/cycles.h"
#include "libcommon/heap/graph/step.h"

void cycle_add_classes(struct buffer *out, const struct graph *graph,
                       const struct cycle_group *group)
{
	if (group->class_count == 0)
		buffer_add_str(out, STR("arrays"));
	for (size_t i = 0; i < MIN(group->class_count, CYCLE_NAMED_CLASSES); i++) {
		if (i > 0)
			buffer_add_str(out, STR(" + "));
		buffer_add_str(out, graph_text(graph, group->classes[i]));
	}
	if (group->class_count > CYCLE_NAMED_CLASSES)
		buffer_printf(out, " + %u more classes", group->class_count - CYCLE_NAMED_CLASSES);
}

void cycle_add_back_reference(struct buffer *out, const struct graph *graph,
                              const struct cycle_group *group)
{
	edge_id edge = group->back_edge;
	node_id source = graph_edge_source(graph, edge);
	if (graph->kinds[source] == NODE_REFERENCE) {
		buffer_add_str(out, STR("a & reference"));
		return;
	}
	const node_id holder = source == GRAPH_ROOT ? source : graph_parent(graph, source);
	if (graph->kinds[source] == NODE_ARRAY && graph->kinds[holder] == NODE_OBJECT) {
		edge = graph->path_edges[source];
		source = holder;
	}
	buffer_add_str(out, graph->kinds[source] == NODE_VARIABLES
	                            ? STR("a captured ")
	                            : graph_node_type(graph, source));
	step_add_text(out, step_of_edge(graph, edge), false);
}
