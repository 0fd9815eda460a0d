// A profile as a graph: what each frame costs by itself, and which functions it calls.
//
// A sample is charged only to the outermost call into each function, so a function's incoming
// calls add up to its inclusive cost, whatever the recursion.
#pragma once

#include "libcommon/trace/profile.h"

struct call_graph_call {
	uint32_t callee;
	uint64_t sightings; // how often the call is on a sample's stack; at least 1
	struct amount cost;
};

struct call_graph;

// `functions` gives the function of each of the profile's frames, from 0 to `function_count`.
// The graph borrows it and the profile.
struct call_graph *call_graph_new(const struct profile *profile, const uint32_t *functions,
                                  size_t function_count);

struct amount call_graph_self(const struct call_graph *graph, size_t frame_id);

// Each callee once. The list lasts until the next call.
//
// The id after the last frame's is a root that calls the outermost function of a stack if that
// function has callers elsewhere, since its incoming calls would otherwise miss those samples.
const struct call_graph_call *call_graph_calls(struct call_graph *graph, size_t frame_id,
                                               size_t *count);

void call_graph_free(struct call_graph *graph);
DEFINE_AUTO_POINTER(struct call_graph, call_graph_free)
