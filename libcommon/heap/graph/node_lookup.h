// Finding one node. Each gives NODE_NONE if there is none.
//
// Names compare as in PHP: whatever their case, and with or without a leading backslash. One that
// several declarations have, as anonymous classes do, names none.
#pragma once

#include "libcommon/heap/graph/graph.h"

// Hexadecimal, with or without 0x.
bool address_parse(struct str text, uint64_t *address);

// The node that starts there.
node_id node_at_address(const struct graph *graph, uint64_t address);

// A built-in class has code only if it keeps something on the heap.
node_id node_of_class(const struct graph *graph, struct str name);

// With or without (). A method has no node of its own, so Job::run gives the code of Job.
node_id node_of_function(const struct graph *graph, struct str name);

// The code of an object's class, of a frame's function, or of whichever a string names.
node_id node_definition(const struct graph *graph, node_id node);

// What a person typed: #17, an address, a class or a function. A bare number is an id if there is
// such a node, and a bare word is a name before it is an address.
node_id node_named(const struct graph *graph, struct str text);
