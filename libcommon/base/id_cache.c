#include "libcommon/base/id_cache.h"

#include <string.h>

uint32_t id_cache_put(struct id_cache *cache, uint32_t id, uint32_t value)
{
	const size_t before = cache->capacity;
	RESERVE(cache->slots, cache->capacity, (size_t)id + 1);
	memset(cache->slots + before, 0, (cache->capacity - before) * sizeof(*cache->slots));
	cache->slots[id] = (struct id_cache_slot){cache->round + 1, value};
	return value;
}

void id_cache_clear(struct id_cache *cache)
{
	if (++cache->round == UINT32_MAX)
		id_cache_free(cache);
}

void id_cache_free(struct id_cache *cache)
{
	free(cache->slots);
	*cache = (struct id_cache){0};
}
