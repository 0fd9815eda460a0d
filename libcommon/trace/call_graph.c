#include "libcommon/trace/call_graph.h"

// One call on one stack.
struct stack_call {
	uint32_t stack_id;
	uint32_t callee : 31;
	uint32_t is_outermost : 1;
};

// Sites are sorted by caller with a counting sort, which takes a fraction of the time and memory
// of a hash table of calls.
struct call_graph {
	const struct profile *profile;
	const uint32_t *functions;
	struct amount *self; // by frame
	struct stack_call *sites;
	size_t *ends; // by frame: where its sites end, and the next frame's start

	struct call_graph_call *calls;
	struct id_cache places; // in `calls`, by callee
};

static uint32_t root_of(const struct call_graph *graph, struct profile_stack stack)
{
	return graph->functions[stack.frames[stack.depth - 1]];
}

// Leaves in `ends` where each frame's sites start, and returns how many there are in all.
static size_t count_sites(struct call_graph *graph, bool *is_called)
{
	const struct profile *profile = graph->profile;
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		amount_add(&graph->self[stack.frames[0]], profile->amounts[id]);
		for (size_t depth = 1; depth < stack.depth; depth++) {
			graph->ends[stack.frames[depth]]++;
			is_called[graph->functions[stack.frames[depth - 1]]] = true;
		}
	}
	for (size_t id = 0; id < profile->stacks.count; id++)
		graph->ends[profile->frames.count] +=
			is_called[root_of(graph, profile_stack(profile, id))];

	size_t total = 0;
	for (size_t frame = 0; frame <= profile->frames.count; frame++) {
		const size_t count = graph->ends[frame];
		graph->ends[frame] = total;
		total += count;
	}
	return total;
}

static void place_sites(struct call_graph *graph, const bool *is_called)
{
	const struct profile *profile = graph->profile;
	AUTO(id_cache_free) struct id_cache last_stacks = {0}; // by function
	for (uint32_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		size_t caller = profile->frames.count;
		for (size_t depth = stack.depth; depth-- > 0; caller = stack.frames[depth]) {
			const uint32_t callee = graph->functions[stack.frames[depth]];
			if (is_called[callee])
				graph->sites[graph->ends[caller]++] = (struct stack_call){
					.stack_id = id,
					.callee = callee & INT32_MAX,
					.is_outermost = id_cache_get(&last_stacks, callee) != id,
				};
			id_cache_put(&last_stacks, callee, id);
		}
	}
}

struct call_graph *call_graph_new(const struct profile *profile, const uint32_t *functions,
                                  size_t function_count)
{
	struct call_graph *graph = xcalloc(1, sizeof(*graph));
	graph->profile = profile;
	graph->functions = functions;
	graph->self = xcalloc(profile->frames.count + 1, sizeof(*graph->self));
	graph->ends = xcalloc(profile->frames.count + 1, sizeof(*graph->ends));
	graph->calls = xcalloc(function_count, sizeof(*graph->calls));
	AUTO(free) bool *is_called = xcalloc(function_count, sizeof(*is_called));
	graph->sites = xcalloc(count_sites(graph, is_called), sizeof(*graph->sites));
	place_sites(graph, is_called);
	return graph;
}

struct amount call_graph_self(const struct call_graph *graph, size_t frame_id)
{
	return graph->self[frame_id];
}

const struct call_graph_call *call_graph_calls(struct call_graph *graph, size_t frame_id,
                                               size_t *count)
{
	*count = 0;
	id_cache_clear(&graph->places);
	for (size_t i = frame_id > 0 ? graph->ends[frame_id - 1] : 0; i < graph->ends[frame_id];
	     i++) {
		const struct stack_call site = graph->sites[i];
		uint32_t place = id_cache_get(&graph->places, site.callee);
		if (place == ID_CACHE_MISS) {
			place = id_cache_put(&graph->places, site.callee, (uint32_t)(*count)++);
			graph->calls[place] = (struct call_graph_call){.callee = site.callee};
		}
		struct call_graph_call *call = &graph->calls[place];
		const struct amount amount = graph->profile->amounts[site.stack_id];
		call->sightings = weight_sum(call->sightings, amount.count);
		if (site.is_outermost)
			amount_add(&call->cost, amount);
	}
	return graph->calls;
}

void call_graph_free(struct call_graph *graph)
{
	free(graph->self);
	free(graph->sites);
	free(graph->ends);
	free(graph->calls);
	id_cache_free(&graph->places);
	free(graph);
}
