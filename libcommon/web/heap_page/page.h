// The heap as a web page.
//
// A live page takes the token from its own URL, and sends it as ?token= to the catalog's queries
// for the page, to POST /api/navigate and to GET /api/events.
#pragma once

#include "libcommon/heap/findings/findings.h"
#include "libcommon/heap/items/tree.h"

struct heap_page_options {
	struct str title; // any bytes, such as the file's name
	bool is_live;
	size_t max_items; // in the tree that the page starts with; 0 for the default
};

void heap_page_add(struct buffer *out, struct item_tree *tree, const struct findings *findings,
                   const struct heap_page_options *opts);
