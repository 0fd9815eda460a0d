// The other paths that keep alive the blocks from malloc that are charged to one.
#pragma once

#include "libcommon/heap/graph/outside_paths.h"

enum {
	MAX_SHARERS = 3,
};

struct outside_sharers {
	path_id paths[MAX_SHARERS]; // containers, of which the first shares most
	size_t count;
	bool has_more;
	uint64_t bytes; // that stay if only the row's own container is emptied
};

// There are none unless they share a quarter of the row's bytes.
struct outside_sharers outside_sharers_find(const struct path_view *view,
                                            const struct outside_path *row);

// "$docs", or "$docs, $names and others".
void outside_sharers_add_text(struct buffer *out, const struct path_tree *tree,
                              const struct outside_sharers *sharers);
