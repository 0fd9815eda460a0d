#include "libcommon/kernel/exact/code_places.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "libcommon/kernel/exact/shared.h"
#include "libcommon/native/debug_file.h"
#include "libcommon/native/function_edges.h"

struct examined_file {
	struct examined_file *next;
	struct file_id id;
	struct code_file code;
};

// Offsets in its file.
struct examined_function {
	const struct examined_file *file;
	uint64_t start;
	uint64_t entry;
	size_t exit_count;
	uint64_t exits[];
};

static struct examined_file *open_file(struct code_places *code, struct space *space,
                                       const struct mapping *mapping)
{
	struct stat status = {0};
	const int fd = space_open_mapped_file(space, mapping);
	if (fd < 0)
		return NULL;
	fstat(fd, &status);
	for (struct examined_file *file = code->files; file; file = file->next) {
		if (file_id_equal(file->id, file_id_of(&status))) {
			close(fd);
			return file;
		}
	}
	struct examined_file *file = arena_alloc(&code->arena, sizeof(*file));
	*file = (struct examined_file){code->files, file_id_of(&status), code_file_open(fd)};
	return code->files = file;
}

static bool holds(const struct mapping *mapping, remote_addr addr)
{
	return addr - mapping->start < mapping->end - mapping->start;
}

static bool find_file(struct code_places *code, struct code_search *search, remote_addr addr,
                      struct error *err)
{
	if (search->mapping && holds(search->mapping, addr))
		return true;
	const struct mapping *mapping = search->mappings->items;
	const struct mapping *end = mapping + search->mappings->count;
	while (mapping < end && !holds(mapping, addr))
		mapping++;
	search->file = mapping < end && mapping->executable && mapping->inode
	                       ? open_file(code, search->space, mapping)
	                       : NULL;
	// A process that is ending has no files.
	if (!search->file && !space_read(search->space, addr, &(char){0}, 1))
		return error_set_code(err, ESRCH, "it has ended");
	if (!search->file)
		return error_set(err,
		                 "a built-in function's code, at 0x%" PRIx64
		                 ", is in no file that can be opened. Leave out --exact",
		                 addr);
	if (!search->file->code.cfi || search->file->code.index.rows.len == 0)
		return error_set(
			err,
			"%s has no unwinding tables (.eh_frame), so the end of a call cannot "
			"be found. Leave out --exact",
			mapping->path);
	search->mapping = mapping;
	return true;
}

// The address that the file itself gives to that byte, or 0.
static uint64_t addr_of_offset(Elf *elf, uint64_t offset)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
			return offset - segment.p_offset + segment.p_vaddr;
	return 0;
}

static const struct examined_function *examine(struct code_places *code,
                                               const struct examined_file *file, uint64_t start)
{
	const uint64_t hash = hash_pair((uintptr_t)file, start);
	struct table_probe probe = table_probe(&code->functions, hash);
	for (const struct examined_function *known; (known = table_next(&probe));)
		if (known->file == file && known->start == start)
			return known;

	Elf *elf = file->code.elf;
	const uint64_t addr = addr_of_offset(elf, start);
	struct code_addrs exits = {0};
	function_find_exits(&file->code, addr, &exits);
	struct examined_function *function =
		arena_alloc(&code->arena, sizeof(*function) + exits.count * sizeof(uint64_t));
	*function = (struct examined_function){
		file, start, elf_offset_of(elf, function_find_entry(&file->code, addr)),
		exits.count};
	for (size_t i = 0; i < exits.count; i++)
		function->exits[i] = elf_offset_of(elf, exits.items[i]);
	free(exits.items);
	table_add(&code->functions, hash, function);
	return function;
}

static void add_once(struct loose_places *places, struct loose_place place)
{
	for (size_t i = 0; i < places->count; i++)
		if (places->items[i].offset == place.offset && places->items[i].fd == place.fd &&
		    places->items[i].probe == place.probe)
			return;
	if (place.offset)
		APPEND(places, place);
}

bool code_places_add(struct code_places *code, struct code_search *search, remote_addr function,
                     uint32_t probe, struct error *err)
{
	if (!find_file(code, search, function, err))
		return false;
	const struct examined_file *file = search->file;
	const struct examined_function *edges = examine(
		code, file, function - search->mapping->start + search->mapping->file_offset);
	const int fd = file_id_equal(file->id, search->binary->id) ? -1 : file->code.fd;
	add_once(search->places, (struct loose_place){fd, probe, edges->entry});
	for (size_t i = 0; probe == PROBE_CALL_BEGIN && i < edges->exit_count; i++)
		add_once(search->places, (struct loose_place){fd, PROBE_CALL_END, edges->exits[i]});
	return true;
}

void code_places_free(struct code_places *code)
{
	for (struct examined_file *file = code->files; file; file = file->next)
		code_file_close(&file->code);
	table_free(&code->functions);
	arena_free(&code->arena);
}
