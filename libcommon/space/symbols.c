#include "libcommon/space/symbols.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "libcommon/space/loaded_symbols.h"

enum {
	MAX_CACHED_FILES = 4096,
};

struct cached_file {
	struct file_id id;
	struct symbol symbols[]; // as if the file were mapped at 0
};

// How far the loader moved the file from the addresses that it names.
static bool find_load_bias(Elf *elf, const struct mapping *mapping, uint64_t *bias)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD) {
			*bias = mapping->start - (segment.p_vaddr - segment.p_offset);
			return true;
		}
	}
	return false;
}

static void search_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, uint64_t bias,
                         struct symbol *symbols, size_t count)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;
	for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
		const int type = GELF_ST_TYPE(entry.st_info);
		if (entry.st_shndx == SHN_UNDEF || (type != STT_OBJECT && type != STT_FUNC))
			continue;
		const char *name = elf_strptr(elf, header->sh_link, entry.st_name);
		for (size_t k = 0; name && k < count; k++)
			if (!symbols[k].addr && *name == *symbols[k].name &&
			    strcmp(name, symbols[k].name) == 0)
				symbols[k].addr = bias + entry.st_value;
	}
}

static void search_file(Elf *elf, const struct mapping *mapping, struct symbol *symbols,
                        size_t count)
{
	uint64_t bias;
	if (gelf_getclass(elf) != ELFCLASS64 || !find_load_bias(elf, mapping, &bias))
		return;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
			search_table(elf, section, &header, bias, symbols, count);
	}
}

void symbols_find_in_fd(int fd, const struct mapping *mapping, struct symbol *symbols, size_t count)
{
	// Read, not mapped: a file that shrinks under us must not raise SIGBUS.
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) == ELF_K_ELF)
		search_file(elf, mapping, symbols, count);
	elf_end(elf);
}

static const struct cached_file *read_once(struct symbol_cache *cache, int fd, struct file_id id,
                                           const struct symbol *symbols, size_t count)
{
	const uint64_t hash = hash_bytes(&id, sizeof(id), 0);
	struct table_probe probe = table_probe(&cache->files, hash);
	for (const struct cached_file *known; (known = table_next(&probe));)
		if (file_id_equal(known->id, id))
			return known;

	if (cache->files.count >= MAX_CACHED_FILES)
		symbol_cache_free(cache);
	struct cached_file *file =
		arena_alloc(&cache->arena, sizeof(*file) + count * sizeof(*symbols));
	file->id = id;
	for (size_t i = 0; i < count; i++)
		file->symbols[i] = (struct symbol){symbols[i].name, 0};
	symbols_find_in_fd(fd, &(struct mapping){0}, file->symbols, count);
	table_add(&cache->files, hash, file);
	return file;
}

bool symbols_find(struct space *space, const struct mapping *mapping, struct symbol *symbols,
                  size_t count, struct symbol_cache *cache)
{
	const int fd = space_open_mapped_file(space, mapping);
	// A core needs the file for more than its symbols.
	if (fd < 0)
		return space->region_count == 0 &&
		       loaded_symbols_find(space, mapping, symbols, count);

	struct stat status;
	if (cache && fstat(fd, &status) == 0) {
		const struct cached_file *file =
			read_once(cache, fd, file_id_of(&status), symbols, count);
		for (size_t i = 0; i < count; i++)
			if (!symbols[i].addr && file->symbols[i].addr)
				symbols[i].addr = mapping->start + file->symbols[i].addr;
	} else {
		symbols_find_in_fd(fd, mapping, symbols, count);
	}
	close(fd);
	return true;
}

void symbols_find_in(const char *path, const struct mapping *mapping, struct symbol *symbols,
                     size_t count)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return;
	symbols_find_in_fd(fd, mapping, symbols, count);
	close(fd);
}

void symbol_cache_free(struct symbol_cache *cache)
{
	table_free(&cache->files);
	arena_free(&cache->arena);
	*cache = (struct symbol_cache){0};
}
