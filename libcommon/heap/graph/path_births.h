// Births by merged path: which lines allocated what a path holds, and which paths hold what a line
// allocated.
#pragma once

#include "libcommon/heap/graph/births.h"
#include "libcommon/heap/graph/path_tree.h"

// Given each node's bypassed steps (see path_retained.c). NULL if the graph has no births.
struct path_births *path_births_new(const struct path_view *view, const uint32_t *bypassed);
void path_births_free(struct path_births *births);

enum path_extent {
	PATH_RETAINED, // as in a path's retained_bytes
	PATH_TOTAL,    // as in its total_bytes
};

// The root stands only for the engine's own bytes.
struct birthplaces birthplaces_of_path(const struct path_view *view, path_id path,
                                       enum path_extent extent);

// Adds the member "allocated_at", which is null if the graph was not tracked.
void path_add_allocated_at(struct json_writer *json, const struct path_view *view, path_id path,
                           enum path_extent extent);

struct line_holder {
	path_id path; // a container
	uint64_t bytes;
};

struct held_line {
	struct birthplace place;
	const struct line_holder *holders; // most bytes first; at least one
	size_t holder_count;
};

// Every line that allocated something which is still live, most bytes first.
struct held_lines {
	struct held_line *items;
	size_t count;
	uint64_t bytes;
	struct line_holder *holders;
};

enum line_scope {
	LINES_OF_VALUES = 1, // garbage too
	LINES_OF_ENGINE = 2, // compiled code, and PHP's own tables and buffers
	LINES_OF_ALL = LINES_OF_VALUES | LINES_OF_ENGINE,
};

struct held_lines held_lines_find(const struct path_view *view, enum line_scope scope);
void held_lines_free(struct held_lines *lines);
DEFINE_AUTO_VALUE(struct held_lines, held_lines_free)

// To an open object.
void held_line_add_members(struct json_writer *json, const struct path_view *view,
                           const struct held_line *line);
