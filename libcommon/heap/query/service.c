#include "libcommon/heap/query/service.h"

#include "libcommon/heap/query/catalog.h"

enum {
	TRAILER_BYTES = 256, // enough for what follows a reply's last row
};

struct service *service_new(const struct graph *graph, const struct service_options *opts)
{
	struct service *service = xcalloc(1, sizeof(*service));
	service->opts = *opts;
	service->graph = graph;
	service->analyses = analyses_make(&graph, 1);
	service->analysis = &service->analyses.of[0];
	service->findings = findings_find(service->analysis);
	service->fingerprint = bus_fingerprint(graph);
	service->items = xcalloc(1, sizeof(*service->items));
	return service;
}

void service_free(struct service *service)
{
	item_tree_free(service->items);
	free(service->items);
	findings_free(&service->findings);
	analyses_free(&service->analyses);
	free(service);
}

struct item_tree *service_items(const struct service *service)
{
	if (!service->items->graph)
		*service->items = item_tree_make(service->analysis);
	return service->items;
}

struct json_writer service_start_reply(struct buffer *out)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_bool(&json, "ok", true);
	return json;
}

bool service_answer(struct buffer *out, const struct service *service,
                    const struct query_spec *query, const json_t *arguments, struct error *err)
{
	struct arguments read;
	if (!arguments_read(&read, arguments, query->signature, service->graph->node_count, err))
		return false;
	const struct service_options *opts = &service->opts;
	const size_t start = out->len;
	const size_t limit = opts->default_limit ? opts->default_limit : query->default_limit;
	struct json_writer json = service_start_reply(out);
	// The page draws all that it is sent, and the number of items bounds that.
	const bool is_for_page = query->audience == FOR_PAGE;
	json.spells_bad_bytes = is_for_page;
	if (is_for_page)
		item_tree_trim(service_items(service));
	struct reply reply = {
		.json = &json,
		.service = service,
		.arguments = &read,
		.set = query->set,
		.err = err,
		.offset = argument_or(&read, PARAM_OFFSET, 0),
		.limit = MIN(argument_or(&read, PARAM_LIMIT, limit), SERVICE_MAX_ROWS),
		.end = start + opts->max_reply_bytes - TRAILER_BYTES,
	};
	const bool is_answered = query->answer(&reply);
	if (reply.has_list && signature_has(query->signature, PARAM_OFFSET))
		rows_add_paging(&reply);
	jsonw_close_object(&json);
	if (is_answered && (is_for_page || out->len - start <= opts->max_reply_bytes))
		return true;
	out->len = start;
	return is_answered &&
	       error_set(err, "even one row is over the %zu bytes that a reply may have%s",
	                 opts->max_reply_bytes,
	                 signature_has(query->signature, PARAM_OFFSET)
	                         ? ". Add 1 to offset to pass over it"
	                         : "");
}
