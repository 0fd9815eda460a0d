// The questions that every heap tool asks, all answered from one analysis (analysis.h).
//
// An analysis is never changed, and a query keeps nothing, so any number of threads may ask at
// once. None takes more than a few passes over the graph's columns. A node given must be in the
// graph.
//
//     roots, top retained, children, parents, path to the root,  node_list()
//     nodes by class or type, search, cycles and their members
//     class and type rankings                                    analysis->stats
//     cycles by their classes; the cycle of a node               analysis->cycles
//     what a node retains, by class and type                     class_stats_make_part()
//     a node's figures and its place in the source               node_detail()
//     the node at an address; a class's or a function's code     node_lookup.h
//     a node's label and path                                    node_text.h
#pragma once

#include "libcommon/heap/graph/analysis.h"
#include "libcommon/heap/graph/node_detail.h"
#include "libcommon/heap/graph/node_list.h"
#include "libcommon/heap/graph/node_lookup.h"
#include "libcommon/heap/graph/node_text.h"
