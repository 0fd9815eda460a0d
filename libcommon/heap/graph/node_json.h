// A node as members of an open JSON object. Every text is of bounded length.
#pragma once

#include "libcommon/base/json_writer.h"
#include "libcommon/heap/graph/queries.h"

// Null for NODE_NONE.
void node_add_id(struct json_writer *json, const char *key, node_id node);
void node_add_ids(struct json_writer *json, const char *key, const node_id *nodes, size_t count);

// A name or a path. "..." stands for the start of one that is too long.
void node_add_text(struct json_writer *json, const char *key, struct str text);

void node_add_label_json(struct json_writer *json, const struct graph *graph, node_id node);

// The edge's step as link_name, and the path that ends in it as path.
void node_add_link(struct json_writer *json, const struct graph *graph, edge_id edge);
void node_add_route(struct json_writer *json, const struct heap_analysis *analysis, edge_id edge);

enum node_json_extent {
	NODE_JSON_SHORT, // for the page, which has thousands: element_count, length and address
	NODE_JSON_WHOLE, // also class, capacity and preview, and null for no address
};

void node_add_contents(struct json_writer *json, const struct graph *graph, node_id node,
                       enum node_json_extent extent);

// node_id, type, label, shallow_bytes and retained_bytes.
void node_add_brief(struct json_writer *json, const struct graph *graph, node_id node);
// Those, and its path.
void node_add_located(struct json_writer *json, const struct heap_analysis *analysis, node_id node);
// A row of a ranking of classes. `add_text` is jsonw_string(), or node_add_text() to bound it.
void class_add_members(struct json_writer *json, const struct graph *graph,
                       const struct class_row *row, typeof(jsonw_string) *add_text);

// All that is known of a node.
void node_add_detail(struct json_writer *json, const struct heap_analysis *analysis, node_id node);
