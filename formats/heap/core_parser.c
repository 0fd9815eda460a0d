#include "formats/heap/core_parser.h"

#include <elf.h>

#include "formats/file_kind.h"
#include "libcommon/base/byte_reader.h"
#include "libcommon/base/scan.h"
#include "libcommon/space/image.h"

enum {
	PRPSINFO_PID = 24,
	FILE_ENTRY_SIZE = 3 * sizeof(uint64_t),
};

struct core_parser {
	struct str file;
	struct core *core;
	struct snapshot *snapshot;
	struct str file_note;
	remote_addr in_program;
	remote_addr in_stack;
};

static bool slice(struct str file, uint64_t offset, uint64_t size, struct str *part)
{
	if (size > 0 && (offset > file.len || size > file.len - offset))
		return false;
	*part = (struct str){file.data + (size ? offset : 0), size};
	return true;
}

static bool truncated(const struct core_parser *parser, struct error *err)
{
	return error_set(err,
	                 "truncated or damaged: the core ends after %zu bytes. "
	                 "Check ulimit -c and the free space, and take another",
	                 parser->file.len);
}

static bool parse_header(struct core_parser *parser, Elf64_Ehdr *header, struct error *err)
{
	const struct str file = parser->file;
	if (!file_kind_check(file, FILE_CORE, err))
		return false;
	if (file.len < sizeof(*header))
		return truncated(parser, err);
	memcpy(header, file.data, sizeof(*header));
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return error_set(err, "only cores of 64-bit little-endian processes are supported");
	if (header->e_type != ET_CORE)
		return error_set(err, "it is an ELF file, but not a core. Make one with gcore PID");
	parser->core->architecture = header->e_machine == EM_X86_64    ? "x86_64"
	                             : header->e_machine == EM_AARCH64 ? "aarch64"
	                                                               : "";
	return true;
}

static void parse_auxiliary_vector(struct core_parser *parser, struct str body)
{
	for (struct byte_reader bytes = {.rest = body}; bytes.rest.len > 0;) {
		const uint64_t type = bytes_fixed(&bytes, sizeof(uint64_t));
		const uint64_t value = bytes_fixed(&bytes, sizeof(uint64_t));
		if (type == AT_PHDR)
			parser->in_program = value;
		else if (type == AT_RANDOM)
			parser->in_stack = value;
	}
}

static void parse_notes(struct core_parser *parser, struct str notes)
{
	for (struct elf_note note; elf_note_next(&notes, &note);) {
		if (!str_equal(note.owner, STR("CORE")))
			continue;
		if (note.type == NT_FILE)
			parser->file_note = note.body;
		else if (note.type == NT_AUXV)
			parse_auxiliary_vector(parser, note.body);
		else if (note.type == NT_PRPSINFO &&
		         note.body.len >= PRPSINFO_PID + sizeof(uint32_t))
			parser->core->pid = field_u32(note.body.data, PRPSINFO_PID);
	}
}

static bool parse_segment(struct core_parser *parser, const Elf64_Phdr *segment, struct error *err)
{
	struct str contents;
	if (!slice(parser->file, segment->p_offset, segment->p_filesz, &contents))
		return truncated(parser, err);
	if (segment->p_type == PT_NOTE)
		parse_notes(parser, contents);
	if (segment->p_type != PT_LOAD)
		return true;
	if (segment->p_filesz > segment->p_memsz ||
	    segment->p_memsz > UINT64_MAX - segment->p_vaddr)
		return error_set(err, "damaged: a segment of the core makes no sense");

	const struct mapping mapping = {.start = segment->p_vaddr,
	                                .end = segment->p_vaddr + segment->p_memsz,
	                                .readable = segment->p_flags & PF_R,
	                                .writable = segment->p_flags & PF_W,
	                                .executable = segment->p_flags & PF_X};
	mapping_list_add(&parser->snapshot->mappings, mapping, STR(""));
	snapshot_add_region(parser->snapshot,
	                    (struct region){segment->p_vaddr, contents.len, contents.data});
	return true;
}

static bool parse_segments(struct core_parser *parser, const Elf64_Ehdr *header, struct error *err)
{
	struct str table;
	uint64_t count = header->e_phnum;
	// A count that is too large for the header is in the first section.
	if (count == PN_XNUM) {
		if (!slice(parser->file, header->e_shoff, sizeof(Elf64_Shdr), &table))
			return truncated(parser, err);
		count = field_u32(table.data, offsetof(Elf64_Shdr, sh_info));
	}
	if (!slice(parser->file, header->e_phoff, count * sizeof(Elf64_Phdr), &table))
		return truncated(parser, err);
	for (uint64_t i = 0; i < count; i++) {
		Elf64_Phdr segment;
		memcpy(&segment, table.data + i * sizeof(segment), sizeof(segment));
		if (!parse_segment(parser, &segment, err))
			return false;
	}
	return true;
}

// A core does not say which mappings were shared.
static bool names_shared_memory(struct str path)
{
	static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/SYSV", "/anon_hugepage",
	                                       "/memfd:"};
	for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
		if (str_starts_with(path, str_from(prefixes[i])))
			return true;
	return false;
}

static bool parse_file_note(struct str note, struct mapping_list *files, struct error *err)
{
	struct byte_reader bytes = {.rest = note};
	const uint64_t count = bytes_fixed(&bytes, sizeof(uint64_t));
	const uint64_t page_size = bytes_fixed(&bytes, sizeof(uint64_t));
	if (count == 0 || count > bytes.rest.len / FILE_ENTRY_SIZE)
		return error_set(err, "the core has no usable list of mapped files (NT_FILE), "
		                      "so PHP cannot be found in it. Take another with gcore");

	struct byte_reader entries = {.rest = bytes_take(&bytes, count * FILE_ENTRY_SIZE)};
	struct str previous = {0};
	for (uint64_t i = 0, inode = 0; i < count; i++) {
		const struct str path = scan_field(&bytes.rest, STR("\0"));
		inode += i == 0 || !str_equal(path, previous);
		previous = path;
		struct mapping mapping = {
			.inode = inode, .readable = true, .shared = names_shared_memory(path)};
		mapping.start = bytes_fixed(&entries, sizeof(uint64_t));
		mapping.end = bytes_fixed(&entries, sizeof(uint64_t));
		mapping.file_offset = bytes_fixed(&entries, sizeof(uint64_t)) * page_size;
		if (mapping.end < mapping.start)
			return error_set(err, "damaged: its list of mapped files makes no sense");
		mapping_list_add(files, mapping, path);
	}
	return true;
}

// gcore writes no segment for a mapping that is the same as its file.
static void merge_files(struct mapping_list *list, const struct mapping_list *files)
{
	const size_t segment_count = list->count;
	for (size_t i = 0; i < files->count; i++) {
		struct mapping file = files->items[i];
		const struct mapping_list segments = {.items = list->items, .count = segment_count};
		const struct mapping *segment = mapping_list_find(&segments, file.start);
		if (!segment || segment->start != file.start) {
			mapping_list_add(list, file, str_from(file.path));
			continue;
		}
		file.readable = segment->readable;
		file.writable = segment->writable;
		file.executable = segment->executable;
		file.path = arena_copy(&list->paths, str_from(file.path)).data;
		list->items[segment - list->items] = file;
	}
}

static void mark_program_and_stack(const struct core_parser *parser, struct mapping_list *list)
{
	const struct mapping *program = mapping_list_find(list, parser->in_program);
	const struct mapping *stack = mapping_list_find(list, parser->in_stack);
	for (size_t i = 0; i < list->count; i++) {
		struct mapping *mapping = &list->items[i];
		mapping->is_program =
			program && mapping->inode && strcmp(mapping->path, program->path) == 0;
		if (mapping == stack && !mapping->inode)
			mapping->path = "[stack]";
	}
}

bool core_parse(struct str file, struct core *core, struct snapshot *snapshot, struct error *err)
{
	struct core_parser parser = {.file = file, .core = core, .snapshot = snapshot};
	Elf64_Ehdr header = {0};
	AUTO(mapping_list_free) struct mapping_list files = {0};
	if (!parse_header(&parser, &header, err) || !parse_segments(&parser, &header, err) ||
	    !parse_file_note(parser.file_note, &files, err))
		return false;
	// Each sealing sorts the mappings, for the search that follows it.
	snapshot_seal(snapshot);
	merge_files(&snapshot->mappings, &files);
	snapshot_seal(snapshot);
	mark_program_and_stack(&parser, &snapshot->mappings);
	return true;
}
