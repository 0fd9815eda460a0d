#include "libcommon/graph/summary_output.h"
#include "libcommon/viz/data.h"

struct viz {
	const struct heap_survey *survey;
	const struct findings *findings;
};

struct viz *viz_new(const struct heap_survey *survey, const struct findings *findings)
{
	struct viz *viz = xcalloc(1, sizeof(*viz));
	*viz = (struct viz){survey, findings};
	return viz;
}

void viz_free(struct viz *viz)
{
	free(viz);
}

void viz_add_first_data(struct buffer *out, struct viz *viz, const struct viz_page_options *opts)
{
	struct json json = {.out = out};
	json_open_object(&json, NULL);
	json_string(&json, "title", opts->title);
	summary_add_json(&json, viz->survey->graph);
	json_close_object(&json);
}

enum viz_status viz_answer(struct buffer *out, struct viz *viz, const char *route,
                           const struct viz_arguments *arguments)
{
	(void)viz, (void)route, (void)arguments;
	buffer_add_str(out, STR("{\"ok\":false,\"error\":\"there is no such route\"}"));
	return VIZ_UNKNOWN_ROUTE;
}
