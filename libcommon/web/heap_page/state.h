// The inside of a viz.
#pragma once

#include <pthread.h>

#include "libcommon/heap/items/tree.h"
#include "libcommon/web/heap_page/viz.h"

struct viz {
	const struct findings *findings;
	pthread_mutex_t lock;
	struct item_tree tree;
};

// Items last from the one call to the other.
struct item_tree *viz_lock(struct viz *viz);
void viz_unlock(struct viz *viz);
