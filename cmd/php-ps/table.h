// The table of workers, fitted to a width.
#pragma once

#include "cmd/php-ps/listing.h"
#include "libcommon/cli/text_page.h"

enum column {
	COLUMN_PID,
	COLUMN_POOL,
	COLUMN_STATE,
	COLUMN_AGE,
	COLUMN_MEMORY,
	COLUMN_ROUTE,
	COLUMN_CALL,
	COLUMN_WHERE,
	COLUMN_COUNT,
};

struct worker_table {
	const struct listing *listing;
	struct text_page *page;
	size_t widths[COLUMN_COUNT]; // 0 for a column that is left out
};

struct worker_table worker_table_fit(const struct listing *listing, const struct options *opts,
                                     struct text_page *page);

// The headings if `row` is NULL.
void worker_table_add_row(const struct worker_table *table, const struct row *row);

// FILE:LINE, or just the file where the line is not known.
void frame_add_place(const struct frame *frame, struct buffer *out);
