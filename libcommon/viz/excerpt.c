#include "libcommon/viz/excerpt.h"

enum {
	MAX_DEPTH = 64,
	// What is in an example is in its group's children too, so opening it is work done twice.
	MAX_EXAMPLE_NODES = 10000,
};

struct choice {
	struct item_tree *tree;
	struct arena *arena;
	size_t item_count;
	struct pick **queue; // a binary heap, with the most bytes first
	size_t queued;
	size_t capacity;
};

static void enqueue(struct choice *choice, struct pick *pick)
{
	if (pick->depth >= MAX_DEPTH || !item_has_children(choice->tree, pick->item))
		return;
	RESERVE(choice->queue, choice->capacity, choice->queued + 1);
	struct pick **queue = choice->queue;
	size_t hole = choice->queued++;
	for (; hole > 0 && queue[(hole - 1) / 2]->item->bytes < pick->item->bytes;
	     hole = (hole - 1) / 2)
		queue[hole] = queue[(hole - 1) / 2];
	queue[hole] = pick;
}

static struct pick *dequeue(struct choice *choice)
{
	struct pick **queue = choice->queue;
	struct pick *first = queue[0];
	struct pick *last = queue[--choice->queued];
	size_t hole = 0;
	for (size_t child = 1; child < choice->queued; child = hole * 2 + 1) {
		if (child + 1 < choice->queued &&
		    queue[child + 1]->item->bytes > queue[child]->item->bytes)
			child++;
		if (queue[child]->item->bytes <= last->item->bytes)
			break;
		queue[hole] = queue[child];
		hole = child;
	}
	queue[hole] = last;
	return first;
}

static void add_example(struct choice *choice, struct pick *group)
{
	const node_id node = group->item->largest;
	group->example = arena_alloc(choice->arena, sizeof(*group->example));
	*group->example = (struct pick){.item = item_tree_node(choice->tree, node),
	                                .depth = group->depth + 1};
	choice->item_count++;
	if (choice->tree->ends[node] - node <= MAX_EXAMPLE_NODES)
		enqueue(choice, group->example);
}

static void open_pick(struct choice *choice, struct pick *pick)
{
	struct item *item = pick->item;
	if (pick->children || !item_has_children(choice->tree, item))
		return;
	item_tree_open(choice->tree, item);
	pick->children = arena_alloc(choice->arena, item->child_count * sizeof(*pick->children));
	choice->item_count += item->child_count;
	for (uint32_t i = 0; i < item->child_count; i++) {
		struct pick *child = &pick->children[i];
		*child = (struct pick){.item = item->children[i], .depth = pick->depth + 1};
		enqueue(choice, child);
		if (child->item->form == ITEM_GROUP)
			add_example(choice, child);
	}
}

struct excerpt excerpt_choose(struct item_tree *tree, struct item *top, size_t max_items,
                              const struct place *places, size_t place_count)
{
	struct excerpt excerpt = {0};
	struct choice choice = {.tree = tree, .arena = &excerpt.arena};
	excerpt.top = arena_alloc(&excerpt.arena, sizeof(*excerpt.top));
	*excerpt.top = (struct pick){.item = top};
	open_pick(&choice, excerpt.top);
	for (size_t i = 0; i < place_count; i++) {
		struct pick *pick = excerpt.top;
		for (size_t level = 0; level < places[i].depth; level++) {
			open_pick(&choice, pick);
			pick = &pick->children[places[i].indexes[level]];
		}
	}
	while (choice.queued > 0 && choice.item_count < max_items)
		open_pick(&choice, dequeue(&choice));
	free(choice.queue);
	return excerpt;
}

void excerpt_free(struct excerpt *excerpt)
{
	arena_free(&excerpt->arena);
}
