// What the chosen PHP workers are doing: a row for each process, or thread of a thread-safe PHP.
#pragma once

#include "cmd/php-ps/row.h"
#include "libcommon/target/fpm_pool.h"

struct listed_pool {
	struct fpm_pool figures;
	remote_addr board;
};

struct listing {
	struct {
		struct row *items;
		size_t count;
		size_t capacity;
	} rows;
	struct {
		struct listed_pool *items;
		size_t count;
		size_t capacity;
	} pools;
	struct row_store store;
};

// Fills a listing of zeros. Warns once of each kind of thing that it cannot read, and fails if
// there is no row.
bool listing_take(struct listing *listing, const struct options *opts, struct error *err);

void listing_free(struct listing *listing);
DEFINE_AUTO_VALUE(struct listing, listing_free)

// The first row of that process, or NULL.
const struct row *listing_find(const struct listing *listing, pid_t pid);

// --busy keeps an idle worker that holds a lock.
static inline bool row_is_shown(const struct row *row, const struct options *opts)
{
	return !opts->only_busy || !row->is_idle || row->blocked_count > 0;
}

// The text is fitted to the terminal at `fd`.
void listing_add_text(const struct listing *listing, const struct options *opts, int fd,
                      struct buffer *out);
void listing_add_json(const struct listing *listing, const struct options *opts,
                      struct buffer *out);
