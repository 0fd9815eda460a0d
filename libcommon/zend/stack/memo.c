#include "libcommon/zend/stack/memo.h"

enum {
	// A request that outgrows this starts again, at the cost of one slower read.
	MAX_REQUEST_BYTES = 1024 * 1024,
};

static void forget(struct memo_scope *scope)
{
	table_clear(&scope->entries);
	arena_reset(&scope->arena);
}

void memo_begin_read(struct memo *memo, uint64_t request)
{
	struct memo_scope *lasting = &memo->scopes[FOR_THIS_REQUEST];
	if (!request || request != memo->request || lasting->arena.bytes > MAX_REQUEST_BYTES)
		forget(lasting);
	forget(&memo->scopes[FOR_THIS_READ]);
	memo->request = request;
}

void memo_forget_all(struct memo *memo)
{
	memo_begin_read(memo, 0);
}

static uint64_t hash_key(const struct memo_key *key)
{
	return hash_pair(key->addr, key->detail ^ key->kind);
}

static void *find_in(const struct memo_scope *scope, const struct memo_key *key, uint64_t hash)
{
	struct table_probe probe = table_probe(&scope->entries, hash);
	for (struct memo_key *entry; (entry = table_next(&probe));)
		if (entry->addr == key->addr && entry->detail == key->detail &&
		    entry->kind == key->kind)
			return entry;
	return NULL;
}

void *memo_find(const struct memo *memo, struct memo_key key)
{
	const uint64_t hash = hash_key(&key);
	void *entry = find_in(&memo->scopes[FOR_THIS_REQUEST], &key, hash);
	return entry ? entry : find_in(&memo->scopes[FOR_THIS_READ], &key, hash);
}

bool memo_is_kept(const struct memo *memo, struct memo_key key)
{
	return find_in(&memo->scopes[FOR_THIS_REQUEST], &key, hash_key(&key)) != NULL;
}

void *memo_add(struct memo *memo, struct memo_key key, size_t size)
{
	struct memo_scope *scope = &memo->scopes[FOR_THIS_READ];
	struct memo_key *entry = memset(arena_alloc(&scope->arena, size), 0, size);
	*entry = key;
	table_add(&scope->entries, hash_key(entry), entry);
	return entry;
}

void *memo_keep(struct memo *memo, const void *entry, size_t size)
{
	struct memo_scope *scope = &memo->scopes[FOR_THIS_REQUEST];
	struct memo_key *copy = memcpy(arena_alloc(&scope->arena, size), entry, size);
	table_add(&scope->entries, hash_key(copy), copy);
	return copy;
}

void memo_free(struct memo *memo)
{
	for (int lifetime = 0; lifetime < LIFETIME_COUNT; lifetime++) {
		table_free(&memo->scopes[lifetime].entries);
		arena_free(&memo->scopes[lifetime].arena);
	}
}
