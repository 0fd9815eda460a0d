#include "libcommon/web/heap_page/state.h"

struct viz *viz_new(const struct heap_analysis *analysis, const struct findings *findings)
{
	struct viz *viz = xcalloc(1, sizeof(*viz));
	viz->findings = findings;
	viz->tree = item_tree_make(analysis);
	pthread_mutex_init(&viz->lock, NULL);
	return viz;
}

void viz_free(struct viz *viz)
{
	pthread_mutex_destroy(&viz->lock);
	item_tree_free(&viz->tree);
	free(viz);
}

struct item_tree *viz_lock(struct viz *viz)
{
	pthread_mutex_lock(&viz->lock);
	item_tree_trim(&viz->tree);
	return &viz->tree;
}

void viz_unlock(struct viz *viz)
{
	pthread_mutex_unlock(&viz->lock);
}
