// "Allocated at", for a person. These add nothing for a graph that was not tracked.
#pragma once

#include "libcommon/cli/text_page.h"
#include "libcommon/heap/graph/path_births.h"

// A section: how much has a known birthplace, and the `top` lines with what holds their blocks.
void births_add_section(struct text_page *page, const struct path_view *view, size_t top);

// Under a table's row about a path: the lines that allocated a
// fair part of its `bytes`.
struct births_under_row {
	path_id path;
	enum path_extent extent;
	uint64_t bytes;
	size_t indent;
};
void births_add_under_row(struct text_page *page, const struct path_view *view,
                          struct births_under_row row);
