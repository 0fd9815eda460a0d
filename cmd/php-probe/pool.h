// Keeps the processes that a selector chooses traced, as they come and go.
#pragma once

#include "libcommon/kernel/startups.h"
#include "libcommon/process/selector.h"

// Adds those that are there already. The selector has begun.
struct probe_pool *pool_new(struct selector *selector, struct traced_processes *traced,
                            struct startups *startups);
void pool_free(struct probe_pool *pool);

// Call it every few milliseconds: a new worker is not traced until the next call.
void pool_update(struct probe_pool *pool);
