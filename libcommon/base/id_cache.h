// What has been worked out for each item of a table whose ids count up from 0.
//
// Forgetting everything takes constant time, so it can be done as often as the input demands.
// All zeros is an empty cache.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libcommon/base/alloc.h"

#define ID_CACHE_MISS UINT32_MAX

struct id_cache_slot {
	uint32_t round; // the slot is filled if this is one more than the cache's
	uint32_t value;
};

struct id_cache {
	struct id_cache_slot *slots;
	size_t capacity;
	uint32_t round;
};

static inline uint32_t id_cache_get(const struct id_cache *cache, uint32_t id)
{
	const bool is_known = id < cache->capacity && cache->slots[id].round == cache->round + 1;
	return is_known ? cache->slots[id].value : ID_CACHE_MISS;
}

// Returns `value`.
uint32_t id_cache_put(struct id_cache *cache, uint32_t id, uint32_t value);

void id_cache_clear(struct id_cache *cache);

void id_cache_free(struct id_cache *cache);
DEFINE_AUTO_VALUE(struct id_cache, id_cache_free)
