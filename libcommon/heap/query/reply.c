#include "libcommon/heap/query/reply.h"

void rows_open(struct reply *reply, const char *key, size_t total)
{
	jsonw_open_array(reply->json, key);
	reply->has_list = true;
	reply->total = total;
	reply->count = 0;
}

bool rows_are_truncated(const struct reply *reply)
{
	return reply->offset + reply->count < reply->total;
}

bool rows_next(struct reply *reply, size_t *place)
{
	struct buffer *out = reply->json->out;
	if (reply->count > 0)
		jsonw_close_object(reply->json);
	const bool overflows = reply->count > 1 && out->len > reply->end;
	if (overflows) {
		out->len = reply->row_start;
		reply->count--;
	}
	if (overflows || reply->count == reply->limit || !rows_are_truncated(reply)) {
		jsonw_close_array(reply->json);
		return false;
	}
	reply->row_start = out->len;
	jsonw_open_object(reply->json, NULL);
	*place = reply->offset + reply->count++;
	return true;
}

void rows_add_paging(const struct reply *reply)
{
	struct json_writer *json = reply->json;
	jsonw_uint(json, "total_count", reply->total);
	jsonw_bool(json, "truncated", rows_are_truncated(reply));
	jsonw_uint(json, "limit", reply->limit);
	if (rows_are_truncated(reply))
		jsonw_uint(json, "next_offset", reply->offset + reply->count);
}

struct node_page reply_list_nodes(const struct reply *reply, struct node_query *query)
{
	query->node = (node_id)argument_or(reply->arguments, PARAM_NODE_ID, GRAPH_ROOT);
	query->order = (enum node_order)argument_or(reply->arguments, PARAM_SORT, ORDER_RETAINED);
	query->offset = reply->offset;
	query->limit = reply->limit;
	return node_list(reply->service->analysis, query);
}
