#include "libcommon/heap/graph/sharing.h"

#include "libcommon/heap/graph/paths.h"

struct tally {
	struct shares shares;
	size_t capacity;
	struct table index; // of each share's number, plus one
};

static struct share *share_of(struct tally *tally, path_id path, path_id other)
{
	struct shares *shares = &tally->shares;
	const uint64_t hash = hash_pair(path, other);
	struct table_probe probe = table_probe(&tally->index, hash);
	for (uintptr_t known; (known = (uintptr_t)table_next(&probe));)
		if (shares->items[known - 1].path == path &&
		    shares->items[known - 1].other == other)
			return &shares->items[known - 1];
	RESERVE(shares->items, tally->capacity, shares->count + 1);
	shares->items[shares->count++] = (struct share){.path = path, .other = other};
	table_add(&tally->index, hash, (void *)(uintptr_t)shares->count);
	return &shares->items[shares->count - 1];
}

static int compare_shares(const void *a, const void *b)
{
	const struct share *left = a;
	const struct share *right = b;
	if (left->bytes != right->bytes)
		return left->bytes > right->bytes ? -1 : 1;
	if (left->path != right->path)
		return left->path < right->path ? -1 : 1;
	return (left->other > right->other) - (left->other < right->other);
}

struct shares shares_find(const struct path_view *view)
{
	struct tally tally = {0};
	RESERVE(tally.shares.items, tally.capacity, 1);
	for (size_t i = 0; i < view->holder_count;) {
		const node_id node = view->holders[i].node;
		const path_id path = view->node_paths[node];
		path_id other = PATH_ROOT;
		uint32_t others = 0;
		for (; i < view->holder_count && view->holders[i].node == node; i++)
			if (!path_starts_with(view->tree, view->holders[i].path, path) &&
			    others++ == 0)
				other = view->holders[i].path;
		if (others == 0 || !graph_is_value(view->graph, node))
			continue;
		struct share *share = share_of(&tally, path, other);
		share->count++;
		share->bytes += graph_retained(view->graph, node);
		share->more = MAX(share->more, others - 1);
	}
	table_free(&tally.index);
	qsort(tally.shares.items, tally.shares.count, sizeof(struct share), compare_shares);
	return tally.shares;
}

void shares_free(struct shares *shares)
{
	free(shares->items);
	*shares = (struct shares){0};
}
