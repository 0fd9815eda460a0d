#include "libcommon/native/routines.h"

#include <gelf.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/sorted.h"

enum {
	MAX_ROUTINES = 1000000,
	MAX_NAME_BYTES = 1024,
	MAX_TOTAL_NAME_BYTES = 64 * 1024 * 1024,
};

void routines_add(struct routine_list *list, uint64_t start, uint64_t size, struct str name,
                  uint32_t rank)
{
	if (name.len == 0 || list->count >= MAX_ROUTINES ||
	    list->names.bytes > MAX_TOTAL_NAME_BYTES)
		return;
	name.len = MIN(name.len, MAX_NAME_BYTES);
	APPEND(list, (struct routine){start, size, arena_copy(&list->names, name).data, rank});
}

// Of aliases, the one that a programmer would call: read, not __read or __GI___libc_read.
static uint32_t rank_of(const GElf_Sym *symbol, struct str name)
{
	const uint32_t is_exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
	const uint32_t is_plain = name.data[0] != '_';
	return is_exported << 17 | is_plain << 16 | (uint32_t)(MAX_NAME_BYTES - name.len);
}

static void add_table(struct routine_list *list, Elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const bool is_code =
			symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
		const char *text = is_code ? elf_strptr(elf, strings, symbol.st_name) : NULL;
		if (!text)
			continue;
		struct str name = {text, strnlen(text, MAX_NAME_BYTES)};
		const char *version = memchr(text, '@', name.len);
		name.len = version ? (size_t)(version - text) : name.len;
		routines_add(list, symbol.st_value, symbol.st_size, name, rank_of(&symbol, name));
	}
}

bool routines_add_symbols(struct routine_list *list, Elf *elf)
{
	bool has_full_table = false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		has_full_table |= header.sh_type == SHT_SYMTAB;
		add_table(list, elf, section, header.sh_link);
	}
	return has_full_table;
}

void routines_sort(struct routine_list *list)
{
	if (list->count == 0)
		return;
	sort_by_address(list->items, list->count, sizeof(*list->items));
	size_t kept = 1;
	for (size_t i = 1; i < list->count; i++) {
		const struct routine next = list->items[i];
		struct routine *last = &list->items[kept - 1];
		if (next.start - last->start >= MAX(last->size, 1))
			list->items[kept++] = next;
		else if (next.rank > last->rank)
			*last = next;
	}
	list->count = kept;
}

const struct routine *routines_before(const struct routine_list *list, uint64_t addr)
{
	const size_t count = SORTED_COUNT(i, list->count, list->items[i].start <= addr);
	return count > 0 ? &list->items[count - 1] : NULL;
}

void routines_free(struct routine_list *list)
{
	free(list->items);
	arena_free(&list->names);
	*list = (struct routine_list){0};
}
