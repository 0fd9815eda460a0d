#include "libcommon/heap/graph/key_ballot.h"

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

struct voter {
	const struct graph *graph;
	edge_id first;
	edge_id end;
	uint32_t keys;
	uint64_t bytes;
	bool is_alone; // on its path
};

static bool is_heavy(const struct voter *voter, uint64_t bytes)
{
	return bytes >= HEAVY_BYTES && bytes >= voter->bytes / 8 && voter->keys > 1 &&
	       bytes / HEAVY_TIMES_AVERAGE >= (voter->bytes - bytes) / (voter->keys - 1);
}

static bool looks_like_id(struct str key)
{
	for (size_t i = 0; i < key.len; i++)
		if (scan_is_digit(key.data[i]))
			return true;
	return false;
}

static bool has_alike_siblings(const struct voter *voter, node_id object)
{
	const struct graph *graph = voter->graph;
	uint32_t alike = 0;
	for (edge_id edge = voter->first; edge < voter->end && alike < ALIKE_OBJECTS; edge++)
		alike += graph->names[graph->targets[edge]] == graph->names[object];
	return alike >= ALIKE_OBJECTS;
}

static bool means_something(const struct voter *voter, edge_id edge)
{
	const struct graph *graph = voter->graph;
	const node_id target = graph->targets[edge];
	const bool is_named = graph->edge_kinds[edge] == EDGE_KEY;
	if (!is_named && !voter->is_alone)
		return false;
	if (voter->keys == 1 || is_heavy(voter, graph_retained(graph, target)))
		return true;
	if (!is_named || voter->keys > REGISTRY_KEYS)
		return false;

	const uint32_t few = voter->is_alone ? FEW_KEYS : RECORD_KEYS;
	if (graph->kinds[target] == NODE_OBJECT && (voter->is_alone || voter->keys <= few))
		return !has_alike_siblings(voter, target);
	return voter->keys <= few && !looks_like_id(graph_text(graph, graph->labels[edge]));
}

static void cast(struct key_ballot *ballot, struct step step)
{
	const uint64_t hash = step_hash(step, 0);
	struct table_probe probe = table_probe(&ballot->index, hash);
	for (struct key_vote *vote; (vote = table_next(&probe));) {
		if (step_equal(vote->step, step)) {
			vote->count++;
			return;
		}
	}
	struct key_vote *vote = arena_alloc(&ballot->arena, sizeof(*vote));
	*vote = (struct key_vote){step, 1};
	table_add(&ballot->index, hash, vote);
	RESERVE(ballot->votes, ballot->capacity, ballot->count + 1);
	ballot->votes[ballot->count++] = vote;
}

void key_ballot_add(struct key_ballot *ballot, const struct graph *graph, const node_id *arrays,
                    uint32_t count)
{
	ballot->voters = MAX(ballot->voters, count);
	for (uint32_t i = 0; i < count; i++) {
		struct voter voter = {
			.graph = graph,
			.first = graph->first_edges[arrays[i]],
			.end = graph->first_edges[arrays[i] + 1],
			.is_alone = count == 1,
		};
		for (edge_id edge = voter.first; edge < voter.end; edge++) {
			if (edge_has_key(graph->edge_kinds[edge])) {
				voter.keys++;
				voter.bytes += graph_retained(graph, graph->targets[edge]);
			}
		}
		for (edge_id edge = voter.first; edge < voter.end; edge++)
			if (edge_has_key(graph->edge_kinds[edge]) && means_something(&voter, edge))
				cast(ballot, step_of_edge(graph, edge));
	}
}

bool key_ballot_elects(const struct key_ballot *ballot, const struct key_vote *vote)
{
	if (ballot->voters == 1)
		return true;
	if (ballot->count <= FEW_KEYS && ballot->voters <= ALIKE_OBJECTS)
		return true;
	return vote->count >= MAX(2, ballot->voters / 8);
}

void key_ballot_clear(struct key_ballot *ballot)
{
	ballot->count = 0;
	ballot->voters = 0;
	table_clear(&ballot->index);
	arena_reset(&ballot->arena);
}

void key_ballot_free(struct key_ballot *ballot)
{
	free(ballot->votes);
	table_free(&ballot->index);
	arena_free(&ballot->arena);
}
