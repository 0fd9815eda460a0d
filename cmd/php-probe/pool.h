// Keeps the processes that a selector chooses among the members, as they come and go.
#pragma once

#include "cmd/php-probe/startups.h"

// Adds those that are there already. The selector has begun.
struct pool *pool_new(struct selector *selector, struct members *members,
                      struct startups *startups);
void pool_free(struct pool *pool);

// Call it every few milliseconds: a new worker is not traced until the next call.
void pool_update(struct pool *pool);
