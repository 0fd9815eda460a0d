// Adds to a finding the line that allocated what it is about.

#include "libcommon/heap/findings/rules.h"
#include "libcommon/heap/graph/path_births.h"

static void name_line(struct rule_context *context, struct finding *finding)
{
	AUTO(birthplaces_free)
	struct birthplaces places = birthplaces_of_path(context->view, finding->path, PATH_TOTAL);
	if (places.count == 0 ||
	    places.items[0].bytes < context->view->totals[finding->path].total_bytes / 10)
		return;
	AUTO(buffer_free) struct buffer text = {0};
	graph_line_add_text(&text, context->graph, &places.items[0].site->blamed);
	const struct str line = rule_copy(context, buffer_str(&text));
	finding_explain(finding, " %s of what %s holds%s was allocated at %s.",
	                size_text(places.items[0].bytes).text,
	                rule_path_text(context, finding->path).data,
	                strcmp(finding->kind, "outside_holder") == 0 ? " in PHP's own heap" : "",
	                line.data);
	finding_add_fact(finding, "allocated_at", line);
}

void name_allocating_lines(struct rule_context *context)
{
	for (size_t i = 0; i < context->findings->count; i++)
		if (context->findings->items[i]->path != PATH_ROOT)
			name_line(context, context->findings->items[i]);
}
