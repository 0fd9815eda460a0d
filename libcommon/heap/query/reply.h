// A reply as it is written, and its lists, which are cut to a number of rows and of bytes.
//
//     struct reply_rows rows = rows_open(reply, "data", total);
//     for (size_t i; rows_next(&rows, &i);)
//             jsonw_uint(reply->json, "count", items[i].count);
//     rows_add_paging(&rows);
#pragma once

#include "libcommon/heap/query/service.h"

struct reply {
	struct json_writer *json; // inside the outermost object
	const struct service *service;
	const struct arguments *arguments;
	enum node_set set; // from the catalog
	struct error *err;
	size_t offset;
	size_t limit;
	size_t end; // the length of the output that no row but a list's first may pass
};

struct reply_rows {
	const struct reply *reply;
	size_t total;
	size_t count;     // written so far
	size_t row_start; // in the output
};

struct reply_rows rows_open(const struct reply *reply, const char *key, size_t total);

// Closes the row before, and takes it back if it did not fit. Then opens the object of the next and
// gives its place in the whole list, or closes the list and returns false.
bool rows_next(struct reply_rows *rows, size_t *place);

bool rows_are_truncated(const struct reply_rows *rows);

// Adds total_count, truncated and limit, and next_offset if there is more.
void rows_add_paging(const struct reply_rows *rows);

// Completes the query with the request's node_id, sort, offset and limit, and runs it.
struct node_page reply_list_nodes(const struct reply *reply, struct node_query *query);
