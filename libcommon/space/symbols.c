#include "libcommon/space/symbols.h"

#include <gelf.h>
#include <unistd.h>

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
		if (entry.st_shndx == SHN_UNDEF || GELF_ST_TYPE(entry.st_info) != STT_OBJECT)
			continue;
		const char *name = elf_strptr(elf, header->sh_link, entry.st_name);
		for (size_t k = 0; name && k < count; k++)
			if (!symbols[k].addr && strcmp(name, symbols[k].name) == 0)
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

bool symbols_find(struct space *space, const struct mapping *mapping, struct symbol *symbols,
                  size_t count)
{
	const int fd = space_open_mapped_file(space, mapping);
	if (fd < 0)
		return false;

	// Read, not mapped: a file that shrinks under us must not raise SIGBUS.
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) == ELF_K_ELF)
		search_file(elf, mapping, symbols, count);
	elf_end(elf);
	close(fd);
	return true;
}
