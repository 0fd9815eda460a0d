// A reply as it is written, and its lists, which are cut to a number of rows and of bytes.
//
//     rows_open(reply, "data", total);
//     for (size_t i; rows_next(reply, &i);)
//             jsonw_uint(reply->json, "count", items[i].count);
//
// If the query takes an offset, the reply ends with how much of its last list was sent.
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

	// Of the latest list.
	bool has_list;
	size_t total;
	size_t count;     // of rows, so far
	size_t row_start; // in the output
};

void rows_open(struct reply *reply, const char *key, size_t total);

// Closes the row before, and takes it back if it did not fit. Then opens the object of the next and
// gives its place in the whole list, or closes the list and returns false.
bool rows_next(struct reply *reply, size_t *place);

bool rows_are_truncated(const struct reply *reply);

// Adds total_count, truncated and limit, and next_offset if there is more.
void rows_add_paging(const struct reply *reply);

// Completes the query with the request's node_id, sort, offset and limit, and runs it.
struct node_page reply_list_nodes(const struct reply *reply, struct node_query *query);
