// The routes that frameworks have declared so far. They name a request that was sampled only
// before it reached its router, as most short ones are.
//
// That a pattern fits is not enough: /products/new fits /products/{id}. It must also have been
// declared for the same folded path, or for several different ones.
#pragma once

#include "libcommon/target/route.h"

// All zeros has none. It stops learning at some thousands.
struct known_routes {
	struct known_route **items;
	size_t count;
	size_t capacity;
	struct table by_text;
	struct arena arena;
	struct buffer scratch;
};

// `application` tells apart those of one host, and is 0 where that is unknown.
void known_routes_learn(struct known_routes *known, struct str route, struct route_query query,
                        uint64_t application);

// Empty if none is known to be right. It lasts as long as `known`.
struct str known_routes_find(struct known_routes *known, struct route_query query,
                             uint64_t application);

void known_routes_free(struct known_routes *known);
