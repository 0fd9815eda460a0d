// What every page of ours is: one HTML document that holds its style, its script and its data, and
// whose Content-Security-Policy allows nothing else. A server need only add frame-ancestors.
#pragma once

#include "libcommon/base/buffer.h"

struct page_shell {
	// It has the blanks {{policy}}, /*{{style}}*/, {{data}} and /*{{script}}*/, in that order.
	struct str markup;
	struct str style;
	struct str script;
	const char *style_hash; // sha256-BASE64
	const char *script_hash;
	bool is_live; // it may ask the server that it came from
};

// The JSON's strings may hold any text.
void page_shell_add(struct buffer *out, const struct page_shell *shell, struct str json);

// How many bytes the JSON takes in a page.
size_t page_shell_data_size(struct str json);
