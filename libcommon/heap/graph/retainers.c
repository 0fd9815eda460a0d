#include "libcommon/heap/graph/retainers.h"

static struct retainers rank(const struct path_view *view)
{
	struct retainers all = {.items = xcalloc(view->tree->count, sizeof(*all.items))};
	for (path_id path = 0; path < view->tree->count; path++) {
		const struct path_totals *totals = &view->totals[path];
		// Everything starts with the root, so it stands here only for the engine's own
		// bytes.
		const uint64_t bytes =
			path == PATH_ROOT ? totals->own_bytes : totals->retained_bytes;
		if (bytes > 0 || path_is_variable(view, path))
			all.items[all.count++] = (struct ranked_path){path, bytes};
	}
	ranked_paths_sort(all.items, all.count);
	return all;
}

struct retainers retainers_all(const struct path_view *view, size_t top)
{
	struct retainers all = rank(view);
	size_t count = 0;
	for (size_t i = 0; i < all.count; i++)
		if (i < top || path_is_variable(view, all.items[i].path))
			all.items[count++] = all.items[i];
	all.count = count;
	return all;
}

static bool is_telling(const struct path_view *view, struct ranked_path row)
{
	const path_id child = path_heaviest_child(view, row.path);
	if (row.path == PATH_ROOT || child == PATH_ROOT)
		return row.amount > 0;
	const struct path_totals *inner = &view->totals[child];
	const bool is_passage =
		inner->count == 1 || (!path_has_values(view, row.path) && inner->count > 0);
	return row.amount > 0 &&
	       !(is_passage && inner->retained_bytes >= row.amount - row.amount / 10);
}

struct retainers retainers_telling(const struct path_view *view, size_t top)
{
	struct retainers all = rank(view);
	size_t count = 0;
	for (size_t i = 0; i < all.count && count < top; i++)
		if (is_telling(view, all.items[i]))
			all.items[count++] = all.items[i];
	all.count = count;
	return all;
}
