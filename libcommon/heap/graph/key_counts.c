#include "libcommon/heap/graph/key_counts.h"

#include "libcommon/base/scan.h"

enum {
	FEW_KEYS = 16,
	// Rows of one shape may be wider, since their keys must also recur.
	RECORD_KEYS = 64,
	// A table of services, each of a class of its own.
	REGISTRY_KEYS = 1024,
	ALIKE_OBJECTS = 3,
	HEAVY_BYTES = 4096,
	HEAVY_TIMES_AVERAGE = 8,
};

struct keyed_array {
	const struct graph *graph;
	edge_id first;
	edge_id end;
	uint32_t keys;
	uint64_t bytes;
	bool is_alone; // on its path
};

static bool is_heavy(const struct keyed_array *array, uint64_t bytes)
{
	return bytes >= HEAVY_BYTES && bytes >= array->bytes / 8 && array->keys > 1 &&
	       bytes / HEAVY_TIMES_AVERAGE >= (array->bytes - bytes) / (array->keys - 1);
}

static bool looks_like_id(struct str key)
{
	for (size_t i = 0; i < key.len; i++)
		if (scan_is_digit(key.data[i]))
			return true;
	return false;
}

static bool has_alike_siblings(const struct keyed_array *array, node_id object)
{
	const struct graph *graph = array->graph;
	uint32_t alike = 0;
	for (edge_id edge = array->first; edge < array->end && alike < ALIKE_OBJECTS; edge++)
		alike += graph->names[graph->targets[edge]] == graph->names[object];
	return alike >= ALIKE_OBJECTS;
}

static bool means_something(const struct keyed_array *array, edge_id edge)
{
	const struct graph *graph = array->graph;
	const node_id target = graph->targets[edge];
	const bool is_named = graph->edge_kinds[edge] == EDGE_KEY;
	if (!is_named && !array->is_alone)
		return false;
	if (array->keys == 1 || is_heavy(array, graph_retained(graph, target)))
		return true;
	if (!is_named || array->keys > REGISTRY_KEYS)
		return false;

	const uint32_t few = array->is_alone ? FEW_KEYS : RECORD_KEYS;
	if (graph->kinds[target] == NODE_OBJECT && (array->is_alone || array->keys <= few))
		return !has_alike_siblings(array, target);
	return array->keys <= few && !looks_like_id(graph_text(graph, graph->labels[edge]));
}

static void count_key(struct key_counts *counts, struct path_step step)
{
	const uint64_t hash = step_hash(step, 0);
	struct table_probe probe = table_probe(&counts->index, hash);
	for (struct key_count *key; (key = table_next(&probe));) {
		if (step_equal(key->step, step)) {
			key->count++;
			return;
		}
	}
	struct key_count *key = arena_alloc(&counts->arena, sizeof(*key));
	*key = (struct key_count){step, 1};
	table_add(&counts->index, hash, key);
	APPEND(counts, key);
}

void key_counts_add(struct key_counts *counts, const struct graph *graph, const node_id *arrays,
                    uint32_t count)
{
	counts->array_count = MAX(counts->array_count, count);
	for (uint32_t i = 0; i < count; i++) {
		struct keyed_array array = {
			.graph = graph,
			.first = graph->first_edges[arrays[i]],
			.end = graph->first_edges[arrays[i] + 1],
			.is_alone = count == 1,
		};
		for (edge_id edge = array.first; edge < array.end; edge++) {
			if (edge_has_key(graph->edge_kinds[edge])) {
				array.keys++;
				array.bytes += graph_retained(graph, graph->targets[edge]);
			}
		}
		for (edge_id edge = array.first; edge < array.end; edge++)
			if (edge_has_key(graph->edge_kinds[edge]) && means_something(&array, edge))
				count_key(counts, step_of_edge(graph, edge));
	}
}

bool key_counts_is_common(const struct key_counts *counts, const struct key_count *key)
{
	if (counts->array_count == 1)
		return true;
	if (counts->count <= FEW_KEYS && counts->array_count <= ALIKE_OBJECTS)
		return true;
	return key->count >= MAX(2, counts->array_count / 8);
}

void key_counts_clear(struct key_counts *counts)
{
	counts->count = 0;
	counts->array_count = 0;
	table_clear(&counts->index);
	arena_reset(&counts->arena);
}

void key_counts_free(struct key_counts *counts)
{
	free(counts->items);
	table_free(&counts->index);
	arena_free(&counts->arena);
}
