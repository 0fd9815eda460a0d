#include "cmd/heap-mcp/tools.h"

#include "cmd/heap-mcp/focus_tools.h"
#include "libcommon/base/scan.h"
#include "libcommon/heap/query/catalog.h"

// As in reli, so that prompts written for its server work with this one.
#define PREFIX "rmem_"

bool tools_join_bus(struct tools *tools, struct error *err)
{
	const struct bus_options opts = {.url = tools->bus_url, .name = "heap-mcp"};
	if (!tools->bus)
		tools->bus = bus_join(&opts, tools->service->graph, err);
	return tools->bus != NULL;
}

void tools_free(struct tools *tools)
{
	if (tools->bus)
		bus_leave(tools->bus);
}

static void add_tool(struct json_writer *json, const char *name, const char *description,
                     struct signature signature, bool is_read_only)
{
	AUTO(buffer_free) struct buffer whole_name = {0};
	buffer_printf(&whole_name, PREFIX "%s", name);
	jsonw_open_object(json, NULL);
	jsonw_string(json, "name", buffer_str(&whole_name));
	jsonw_string(json, "description", str_from(description));
	signature_add_schema(json, "inputSchema", signature);
	jsonw_open_object(json, "annotations");
	jsonw_bool(json, "readOnlyHint", is_read_only);
	if (!is_read_only)
		jsonw_bool(json, "destructiveHint", false);
	jsonw_bool(json, "openWorldHint", false);
	jsonw_close_object(json);
	jsonw_close_object(json);
}

void tools_add_list(struct json_writer *json, const char *key, const struct tools *tools)
{
	jsonw_open_array(json, key);
	for (const struct query_spec *query = catalog; query->name; query++)
		if (query->audience == FOR_ALL)
			add_tool(json, query->name, query->description, query->signature, true);
	for (const struct focus_tool *tool = focus_tools; tools->bus_url && tool->name; tool++)
		add_tool(json, tool->name, tool->description, tool->signature, !tool->moves);
	jsonw_close_array(json);
}

static bool call_focus_tool(struct buffer *out, struct tools *tools, const struct focus_tool *tool,
                            const json_t *given, struct error *err)
{
	struct arguments arguments;
	if (!arguments_read(&arguments, given, tool->signature, tools->service->graph->node_count,
	                    err) ||
	    !tools_join_bus(tools, err))
		return false;
	struct json_writer json = service_start_reply(out);
	jsonw_open_object(&json, "data");
	struct bus_state state;
	const struct focus_call call = {&json,      tools->service, tools->bus,
	                                &arguments, tool->view,     &state};
	if (!tool->run(&call, err))
		return false;
	jsonw_close_object(&json);
	jsonw_close_object(&json);
	return true;
}

enum tool_outcome tools_call(struct buffer *out, struct tools *tools, struct str name,
                             const json_t *arguments, struct error *err)
{
	error_set(err, "there is no tool '%.80s'", name.data);
	if (!scan_prefix(&name, STR(PREFIX)))
		return TOOL_UNKNOWN;
	const struct query_spec *query = catalog_find(name, FOR_ALL);
	if (query)
		return service_answer(out, tools->service, query, arguments, err) ? TOOL_ANSWERED
		                                                                  : TOOL_FAILED;
	const struct focus_tool *tool = focus_tools;
	while (tool->name && !str_equal(name, str_from(tool->name)))
		tool++;
	if (tool->name && !tools->bus_url)
		error_append(err, " unless heap-mcp is started with --bus URL");
	if (!tool->name || !tools->bus_url)
		return TOOL_UNKNOWN;
	return call_focus_tool(out, tools, tool, arguments, err) ? TOOL_ANSWERED : TOOL_FAILED;
}
