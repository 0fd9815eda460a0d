// Where a graph's bytes were allocated, summed by line. Only a dump from heap-dump --track says.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/base/hash.h"
#include "libcommon/base/json_writer.h"

#include "libcommon/heap/graph/graph.h"

struct birthplace {
	const struct graph_site *site; // of those with this line, the one that allocated most
	uint64_t site_bytes;
	uint64_t bytes;
};

// Most bytes first, and one for each line.
struct birthplaces {
	struct birthplace *items;
	size_t count;
	size_t capacity;
};
DEFINE_ARRAY_OWNER(struct birthplaces, items, birthplaces_free)

// Adds up births. Make one with only `graph` set.
struct birth_tally {
	const struct graph *graph;
	struct table index; // of places in `sites`, from 1
	struct birthplaces sites;
};

void birth_tally_add(struct birth_tally *tally, uint32_t site, uint64_t bytes);

// Adds those of the nodes from `first` up to `end`.
void birth_tally_add_nodes(struct birth_tally *tally, node_id first, node_id end);

// Leaves the tally empty, with nothing to free.
struct birthplaces birth_tally_finish(struct birth_tally *tally);

// Of the node's own blocks, and of all that it retains.
struct birthplaces birthplaces_of_node(const struct graph *graph, node_id node);
struct birthplaces birthplaces_of_retained(const struct graph *graph, node_id node);

// Puts rows in the order of a graph's, and joins those of one node and site. Returns their number.
uint32_t graph_births_sort(struct graph_birth *rows, size_t count);

bool graph_births_are_sound(const struct graph *graph);

// An order in which equal lines are neighbours.
int graph_line_compare(const struct graph_line *a, const struct graph_line *b);

// /srv/app/Job.php:12
void graph_line_add_text(struct buffer *out, const struct graph *graph,
                         const struct graph_line *line);

// The library's line under the application's, or NULL if they are one.
const struct graph_line *birthplace_via(const struct birthplace *place);

// To an open object.
void birthplace_add_members(struct json_writer *json, const struct graph *graph,
                            const struct birthplace *place);

// The first few as an array. Adds nothing if the graph was not tracked.
void birthplaces_add_json(struct json_writer *json, const char *key, const struct graph *graph,
                          const struct birthplaces *places);

// The member "tracking", which is null if it was not.
void tracking_add_json(struct json_writer *json, const struct heap_summary *summary);
