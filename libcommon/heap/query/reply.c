#include "libcommon/heap/query/reply.h"

struct reply_rows rows_open(const struct reply *reply, const char *key, size_t total)
{
	jsonw_open_array(reply->json, key);
	return (struct reply_rows){.reply = reply, .total = total};
}

bool rows_are_truncated(const struct reply_rows *rows)
{
	return rows->reply->offset + rows->count < rows->total;
}

bool rows_next(struct reply_rows *rows, size_t *place)
{
	const struct reply *reply = rows->reply;
	struct buffer *out = reply->json->out;
	if (rows->count > 0)
		jsonw_close_object(reply->json);
	const bool overflows = rows->count > 1 && out->len > reply->end;
	if (overflows) {
		out->len = rows->row_start;
		rows->count--;
	}
	if (overflows || rows->count == reply->limit || !rows_are_truncated(rows)) {
		jsonw_close_array(reply->json);
		return false;
	}
	rows->row_start = out->len;
	jsonw_open_object(reply->json, NULL);
	*place = reply->offset + rows->count++;
	return true;
}

void rows_add_paging(const struct reply_rows *rows)
{
	struct json_writer *json = rows->reply->json;
	jsonw_uint(json, "total_count", rows->total);
	jsonw_bool(json, "truncated", rows_are_truncated(rows));
	jsonw_uint(json, "limit", rows->reply->limit);
	if (rows_are_truncated(rows))
		jsonw_uint(json, "next_offset", rows->reply->offset + rows->count);
}

struct node_page reply_list_nodes(const struct reply *reply, struct node_query *query)
{
	query->node = (node_id)argument_or(reply->arguments, PARAM_NODE_ID, GRAPH_ROOT);
	query->order = (enum node_order)argument_or(reply->arguments, PARAM_SORT, ORDER_RETAINED);
	query->offset = reply->offset;
	query->limit = reply->limit;
	return node_list(reply->service->analysis, query);
}
