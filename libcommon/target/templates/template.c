#include "libcommon/target/templates/template.h"

#include "libcommon/trace/frame.h"

enum {
	MAX_CACHE_BYTES = 32 * 1024 * 1024,
};

struct cache_entry {
	struct template *template;
	struct cache_entry *older;
};

struct template_cache {
	pthread_mutex_t lock;
	struct table by_key;
	struct cache_entry *newest;
	size_t bytes; // a template counts for each key that it has
};

struct template *template_new(void)
{
	return template_share(xcalloc(1, sizeof(struct template)));
}

struct template *template_share(struct template *template)
{
	atomic_fetch_add(&template->users, 1);
	return template;
}

void template_release(struct template *template)
{
	if (!template || atomic_fetch_sub(&template->users, 1) > 1)
		return;
	buffer_free(&template->name);
	buffer_free(&template->path);
	free(template->lines.items);
	free(template);
}

static struct str line_bytes(const struct template *template)
{
	return (struct str){(const char *)template->lines.items,
	                    template->lines.count * sizeof(struct line_pair)};
}

bool template_has_same_lines(const struct template *a, const struct template *b)
{
	return str_equal(line_bytes(a), line_bytes(b));
}

int64_t template_line(const struct template *template, int64_t compiled_line)
{
	size_t low = 0;
	for (size_t high = template->lines.count; low < high;) {
		const size_t middle = (low + high) / 2;
		if (template->lines.items[middle].compiled <= compiled_line)
			low = middle + 1;
		else
			high = middle;
	}
	const uint32_t line = low > 0 ? template->lines.items[low - 1].own : 0;
	return line ? (int64_t)line : FRAME_NO_LINE;
}

static size_t entry_bytes(const struct template *template)
{
	return sizeof(struct cache_entry) + sizeof(*template) + template->name.capacity +
	       template->path.capacity + template->lines.capacity * sizeof(struct line_pair);
}

static void empty(struct template_cache *cache)
{
	for (struct cache_entry *entry; (entry = cache->newest);) {
		cache->newest = entry->older;
		template_release(entry->template);
		free(entry);
	}
	table_free(&cache->by_key);
	cache->bytes = 0;
}

struct template_cache *template_cache_new(void)
{
	struct template_cache *cache = xcalloc(1, sizeof(*cache));
	pthread_mutex_init(&cache->lock, NULL);
	return cache;
}

void template_cache_free(struct template_cache *cache)
{
	empty(cache);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}

static struct cache_entry *find_entry(const struct template_cache *cache, uint64_t key)
{
	struct table_probe probe = table_probe(&cache->by_key, key);
	return table_next(&probe);
}

struct template *template_cache_find(struct template_cache *cache, uint64_t key)
{
	pthread_mutex_lock(&cache->lock);
	const struct cache_entry *entry = find_entry(cache, key);
	struct template *template = entry ? template_share(entry->template) : NULL;
	pthread_mutex_unlock(&cache->lock);
	return template;
}

void template_cache_put(struct template_cache *cache, uint64_t key, struct template *template)
{
	pthread_mutex_lock(&cache->lock);
	if (cache->bytes > MAX_CACHE_BYTES)
		empty(cache);
	struct cache_entry *entry = find_entry(cache, key);
	if (entry) {
		cache->bytes -= entry_bytes(entry->template);
	} else {
		entry = xcalloc(1, sizeof(*entry));
		entry->older = cache->newest;
		cache->newest = entry;
		table_add(&cache->by_key, key, entry);
	}
	struct template *replaced = entry->template;
	entry->template = template_share(template);
	template_release(replaced);
	cache->bytes += entry_bytes(template);
	pthread_mutex_unlock(&cache->lock);
}
