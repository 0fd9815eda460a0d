#include "cmd/heap-explore/details.h"

#include <inttypes.h>

#include "cmd/heap-explore/fitting.h"
#include "libcommon/base/size_text.h"

static struct rect next_line(struct rect *area)
{
	struct rect line = rect_take_top(area, 1);
	rect_take_left(&line, 1);
	rect_take_right(&line, 1);
	return line;
}

static void add_count(struct buffer *out, const char *before, uint64_t count, const char *noun)
{
	buffer_printf(out, "%s%s %s%s", before, count_text(count).text, noun,
	              count == 1 ? "" : "s");
}

static void draw_source(struct rect line, const struct heap_context *context,
                        struct node_source source)
{
	if (source.kind == SOURCE_NONE)
		return;
	AUTO(buffer_free) struct buffer text = {0};
	if (source.kind == SOURCE_HOLDER) {
		node_add_label(&text, context->graph, source.of);
		fit_drop_namespaces(&text);
		draw_text(&line, INK_FAINT, STR("held by "));
		fit_draw_within(&line, line.width / 3, INK_FAINT, buffer_str(&text));
		draw_text(&line, INK_FAINT, STR(", "));
	}
	draw_text(&line, INK_FAINT, STR("declared at "));
	text.len = 0;
	path_maps_apply(context->maps, source.file, &text);
	buffer_printf(&text, ":%u", source.line);
	draw_cropped(&line, INK_PLAIN, buffer_str(&text), DISPLAY_KEEP_END);
}

static void add_facts(struct buffer *out, const struct graph *graph, node_id node,
                      const struct node_detail *detail)
{
	add_count(out, "retains ", graph_retained(graph, node), "byte");
	add_count(out, " in ", detail->retained_count, "node");
	add_count(out, "; ", detail->parent_count, "holder");
	if (detail->string)
		buffer_printf(out, "; length %s", count_text(detail->string->length).text);
	if (detail->table && detail->table->capacity > 0) {
		buffer_printf(out, "; %s", count_text(detail->table->count).text);
		add_count(out, " of ", detail->table->capacity, "slot");
	}
	if (detail->cycle)
		buffer_printf(out, "; in a cycle of %s",
		              count_text(detail->cycle->member_count).text);
}

static void draw_node(struct rect area, struct heap_context *context, node_id node)
{
	const struct graph *graph = context->graph;
	const struct node_detail detail = context_detail(context, node);
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "#%u ", node);
	if (graph->addresses[node])
		buffer_printf(&text, "0x%" PRIx64 " ", graph->addresses[node]);
	node_add_label(&text, graph, node);
	draw_heading(&area, false, buffer_str(&text));

	struct rect line = next_line(&area);
	text.len = 0;
	node_add_path(&text, context->analysis, node);
	fit_draw(&line, INK_PLAIN, buffer_str(&text));

	line = next_line(&area);
	text.len = 0;
	add_facts(&text, graph, node, &detail);
	draw_text(&line, INK_PLAIN, buffer_str(&text));
	draw_source(next_line(&area), context, detail.source);
}

static void draw_total(struct rect area, const struct heap_context *context,
                       const struct total_row *total)
{
	const struct node_query *members = &total->members;
	draw_heading(&area, false, STR(""));
	struct rect line = next_line(&area);
	fit_draw(&line, INK_BOLD, total->name);

	AUTO(buffer_free) struct buffer text = {0};
	add_count(&text, "", total->count,
	          members->set == NODES_CYCLES     ? "cycle"
	          : members->set == NODES_OF_CLASS ? "object"
	                                           : "node");
	// A path's size is also that of unnamed nodes, which it does not count.
	if (members->set != NODES_ON_PATH)
		add_count(&text, " of ", total->size, "byte");
	if (members->set != NODES_OF_KIND)
		add_count(&text, ", retaining ", total->retained, "byte");
	buffer_printf(&text, ": %s of the heap",
	              share_text(total->retained, MAX(context->graph->summary.live_bytes, 1)).text);
	line = next_line(&area);
	draw_text(&line, INK_PLAIN, buffer_str(&text));

	if (total->note.len > 0) {
		line = next_line(&area);
		fit_draw(&line, INK_PLAIN, total->note);
	}
	const struct class_row *row =
		members->set == NODES_OF_CLASS
			? class_stats_find(&context->analysis->stats,
	                                   graph_text(context->graph, members->class_name))
			: NULL;
	if (row && row->source)
		draw_source(next_line(&area), context,
		            (struct node_source){SOURCE_OWN,
		                                 graph_text(context->graph, row->source->file),
		                                 row->source->line, row->source->node});
}

void details_draw(struct rect area, struct heap_explorer *explorer)
{
	const struct total_row *total = pane_total(explorer_pane(explorer), &explorer->context);
	const node_id node = explorer_node(explorer);
	if (total)
		draw_total(area, &explorer->context, total);
	else if (node != NODE_NONE)
		draw_node(area, &explorer->context, node);
	else
		draw_heading(&area, false, STR(""));
}
