#include "libcommon/heap/graph/node_lookup.h"

#include "libcommon/base/scan.h"

bool address_parse(struct str text, uint64_t *address)
{
	if (!scan_prefix(&text, STR("0x")))
		scan_prefix(&text, STR("0X"));
	return scan_whole_hex(text, address);
}

node_id node_at_address(const struct graph *graph, uint64_t address)
{
	for (node_id node = 0; address && node < graph->node_count; node++)
		if (graph->addresses[node] == address)
			return node;
	return NODE_NONE;
}

static struct str without_parentheses(struct str name)
{
	name.len -= str_ends_with(name, STR("()")) ? 2 : 0;
	return name;
}

// PHP 7.3 has a conditional function twice: as compiled, and as declared.
static bool is_same_declaration(const struct graph *graph, node_id a, node_id b)
{
	const struct graph_source *first = graph_source_of(graph, a);
	const struct graph_source *second = graph_source_of(graph, b);
	return first && second && first->file == second->file && first->line == second->line;
}

static node_id find_child(const struct graph *graph, node_id parent, enum node_kind kind,
                          struct str name)
{
	node_id found = NODE_NONE;
	for (edge_id edge = graph->first_edges[parent]; edge < graph->first_edges[parent + 1];
	     edge++) {
		const node_id node = graph->targets[edge];
		if (node == found || graph->kinds[node] != kind ||
		    !str_equal_but_for_case(without_parentheses(graph_node_name(graph, node)),
		                            name))
			continue;
		if (found != NODE_NONE && !is_same_declaration(graph, found, node))
			return NODE_NONE;
		if (found == NODE_NONE ||
		    graph_retained(graph, node) > graph_retained(graph, found))
			found = node;
	}
	return found;
}

static node_id find_code(const struct graph *graph, struct str group_name, struct str name)
{
	scan_prefix(&name, STR("\\"));
	const node_id group = find_child(graph, GRAPH_ROOT, NODE_ENGINE, group_name);
	return group == NODE_NONE ? NODE_NONE : find_child(graph, group, NODE_CODE, name);
}

node_id node_of_class(const struct graph *graph, struct str name)
{
	return find_code(graph, STR("classes"), name);
}

node_id node_of_function(const struct graph *graph, struct str name)
{
	if (scan_contains(name, STR("::")))
		return node_of_class(graph, scan_field(&name, STR("::")));
	return find_code(graph, STR("functions"), without_parentheses(name));
}

node_id node_definition(const struct graph *graph, node_id node)
{
	const struct str name = graph_node_name(graph, node);
	if (graph->kinds[node] == NODE_OBJECT)
		return node_of_class(graph, name);
	if (graph->kinds[node] == NODE_FRAME)
		return node_of_function(graph, name);
	const struct graph_string *string = graph_string_of(graph, node);
	if (!string || string->length != name.len)
		return NODE_NONE;
	const node_id class = node_of_class(graph, name);
	return class != NODE_NONE ? class : node_of_function(graph, name);
}

node_id node_named(const struct graph *graph, struct str text)
{
	scan_blanks(&text);
	while (str_ends_with(text, STR(" ")))
		text.len--;
	uint64_t number;
	const bool is_id = scan_prefix(&text, STR("#"));
	if (scan_whole_number(text, &number) && number < graph->node_count)
		return (node_id)number;
	if (is_id)
		return NODE_NONE;
	node_id node = node_of_class(graph, text);
	if (node == NODE_NONE)
		node = node_of_function(graph, text);
	return node == NODE_NONE && address_parse(text, &number) ? node_at_address(graph, number)
	                                                         : node;
}
