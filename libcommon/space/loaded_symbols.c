#include "libcommon/space/loaded_symbols.h"

#include <elf.h>

#include "libcommon/space/image.h"

enum {
	MAX_DYNAMIC_ENTRIES = 512,
	MAX_CHAIN = 1000,
	MAX_NAME = 128,
};

struct tables {
	struct space *space;
	uint64_t bias;
	remote_addr symbols;
	remote_addr names;
	remote_addr hashes; // a DT_GNU_HASH section
};

struct hash_header {
	uint32_t bucket_count;
	uint32_t first_symbol;
	uint32_t filter_words;
	uint32_t filter_shift;
};

static bool find_tables(struct tables *tables, remote_addr base)
{
	struct image_head head;
	if (!space_read(tables->space, base, &head, sizeof(head)))
		return false;
	tables->bias = image_load_bias(&head, base);
	const remote_addr dynamic = image_dynamic_section(&head, base);
	Elf64_Dyn entry;
	for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
		if (!space_read(tables->space, dynamic + i * sizeof(entry), &entry,
		                sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			break;
		// glibc's loader adds the bias to these, and musl's does not.
		const remote_addr addr =
			entry.d_un.d_ptr + (entry.d_un.d_ptr < base ? tables->bias : 0);
		if (entry.d_tag == DT_SYMTAB)
			tables->symbols = addr;
		else if (entry.d_tag == DT_STRTAB)
			tables->names = addr;
		else if (entry.d_tag == DT_GNU_HASH)
			tables->hashes = addr;
	}
	return tables->symbols && tables->names && tables->hashes;
}

// The address, if that symbol is a definition of the name; otherwise 0.
static remote_addr address_if_named(const struct tables *tables, uint32_t index, const char *name)
{
	Elf64_Sym entry;
	char text[MAX_NAME];
	const size_t size = MIN(strlen(name) + 1, sizeof(text));
	const bool is_it = space_read(tables->space, tables->symbols + index * sizeof(entry),
	                              &entry, sizeof(entry)) &&
	                   entry.st_shndx != SHN_UNDEF &&
	                   space_read(tables->space, tables->names + entry.st_name, text, size) &&
	                   memcmp(text, name, size) == 0;
	return is_it ? tables->bias + entry.st_value : 0;
}

// A bucket starts a run of symbols, whose last has the low bit of its hash set.
static remote_addr look_up(const struct tables *tables, const struct hash_header *header,
                           const char *name)
{
	uint32_t hash = 5381;
	for (const char *byte = name; *byte; byte++)
		hash = hash * 33 + (uint8_t)*byte;
	const remote_addr buckets =
		tables->hashes + sizeof(*header) + header->filter_words * sizeof(uint64_t);
	const remote_addr chains = buckets + header->bucket_count * sizeof(uint32_t);
	uint32_t index = 0;
	space_read(tables->space, buckets + hash % header->bucket_count * sizeof(index), &index,
	           sizeof(index));
	for (uint32_t other = 0, left = MAX_CHAIN;
	     index >= MAX(header->first_symbol, 1) && !(other & 1) && left > 0; index++, left--) {
		if (!space_read(tables->space,
		                chains + (index - header->first_symbol) * sizeof(other), &other,
		                sizeof(other)))
			break;
		const remote_addr addr =
			(other | 1) == (hash | 1) ? address_if_named(tables, index, name) : 0;
		if (addr)
			return addr;
	}
	return 0;
}

bool loaded_symbols_find(struct space *space, const struct mapping *mapping, struct symbol *symbols,
                         size_t count)
{
	struct tables tables = {.space = space};
	struct hash_header header;
	if (!find_tables(&tables, mapping->start) ||
	    !space_read(space, tables.hashes, &header, sizeof(header)) || header.bucket_count == 0)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!symbols[i].addr)
			symbols[i].addr = look_up(&tables, &header, symbols[i].name);
	return true;
}
