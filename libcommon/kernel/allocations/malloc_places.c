#include "libcommon/kernel/allocations/malloc_places.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/kernel/allocations/shared.h"
#include "libcommon/native/code_flow.h"
#include "libcommon/native/debug_file.h"
#include "libcommon/space/image.h"
#include "libcommon/space/symbols.h"

struct malloc_file {
	struct malloc_file *next;
	struct file_id id;
	int fd; // -1 unless it has places
	bool has_malloc;
	struct loose_places places;
};

static const struct {
	const char *name;
	enum allocation_probe probe;
	uint32_t argument_count;
} functions[] = {
	{"malloc", MALLOC_OF_SIZE, 1},
	{"calloc", MALLOC_OF_PRODUCT, 2},
	{"realloc", MALLOC_REALLOC, 2},
	{"memalign", MALLOC_ALIGNED, 2},
	{"aligned_alloc", MALLOC_ALIGNED, 2},
	// Its block is returned by the code that it shares with memalign().
	{"posix_memalign", MALLOC_POSIX_ALIGNED, 3},
	{"free", MALLOC_FREE, 1},
};

enum {
	SYMBOL_MALLOC,
	SYMBOL_OF_GLIBC = ARRAY_LENGTH(functions),
	SYMBOL_OF_LOADER, // which had a malloc() of its own, for before glibc is loaded
	SYMBOL_COUNT,
};

// Several names can stand for one function.
static void add_place(struct malloc_file *file, Elf *elf, uint32_t probe, uint64_t addr)
{
	const uint64_t offset = elf_offset_of(elf, addr);
	for (size_t i = 0; i < file->places.count; i++)
		if (file->places.items[i].offset == offset)
			return;
	APPEND(&file->places, (struct loose_place){file->fd, probe, offset});
}

static bool add_function(struct malloc_file *file, const struct code_reader *code,
                         const struct symbol *symbols, size_t index)
{
	const uint64_t start = symbols[index].addr;
	enum allocation_probe probe = functions[index].probe;
	AUTO(code_flow_free) struct code_flow own = {0};
	AUTO(code_flow_free) struct code_flow all = {0};
	if (!code_flow_follow(code, start, FLOW_OWN_CODE, &own) ||
	    (probe != MALLOC_FREE && probe != MALLOC_POSIX_ALIGNED &&
	     !code_flow_follow(code, start, FLOW_WITH_HANDOVERS, &all)))
		return false;
	if (probe == MALLOC_REALLOC && code_addrs_has(&own.callees, symbols[SYMBOL_MALLOC].addr))
		probe = MALLOC_REALLOC_OF_OLD;
	add_place(file, code->elf, probe,
	          code_flow_find_entry(code, start, functions[index].argument_count));
	for (size_t i = 0; i < all.returns.count; i++)
		add_place(file, code->elf, MALLOC_RETURN, all.returns.items[i]);
	for (size_t i = 0; probe == MALLOC_OF_PRODUCT && i < all.stub_jumps.count; i++)
		add_place(file, code->elf, MALLOC_CLEARING, all.stub_jumps.items[i]);
	return true;
}

static void examine(struct malloc_file *file)
{
	struct symbol symbols[SYMBOL_COUNT] = {
		[SYMBOL_OF_GLIBC] = {.name = "gnu_get_libc_version"},
		[SYMBOL_OF_LOADER] = {.name = "_rtld_global"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(functions); i++)
		symbols[i].name = functions[i].name;
	symbols_find_in_fd(file->fd, &(struct mapping){0}, symbols, SYMBOL_COUNT);
	file->has_malloc = symbols[SYMBOL_MALLOC].addr && !symbols[SYMBOL_OF_LOADER].addr;
	if (!file->has_malloc || !symbols[SYMBOL_OF_GLIBC].addr)
		return;
	Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);
	const struct code_reader code = {file->fd, elf, function_index_read(elf)};
	bool ok = true;
	for (size_t i = 0; ok && i < ARRAY_LENGTH(functions); i++)
		ok = add_function(file, &code, symbols, i);
	if (!ok)
		file->places.count = 0;
	elf_end(elf);
}

// Takes the descriptor.
static const struct malloc_file *find_file(struct malloc_files *files, int fd)
{
	struct stat status = {0};
	fstat(fd, &status);
	struct malloc_file *file = files->first;
	while (file && !file_id_equal(file->id, file_id_of(&status)))
		file = file->next;
	if (!file) {
		file = xcalloc(1, sizeof(*file));
		*file = (struct malloc_file){
			.next = files->first, .id = file_id_of(&status), .fd = fd};
		files->first = file;
		examine(file);
		if (file->places.count > 0)
			return file;
		file->fd = -1;
	}
	close(fd);
	return file;
}

bool malloc_files_add_places(struct malloc_files *files, struct space *space,
                             struct loose_places *places, struct error *err)
{
	AUTO(mapping_list_free) struct mapping_list list = {0};
	if (!space_list_mappings(space, &list, err))
		return false;
	const struct malloc_file *glibc = NULL;
	for (size_t i = 0; i < list.count; i++) {
		const struct mapping *first = &list.items[i];
		const int fd =
			image_begins_code(&list, i) ? space_open_mapped_file(space, first) : -1;
		const struct malloc_file *file = fd >= 0 ? find_file(files, fd) : NULL;
		if (!file || !file->has_malloc)
			continue;
		if (file->places.count == 0)
			return error_set(err,
			                 "it has a malloc in %s, and only glibc's can be watched. "
			                 "Leave out --malloc",
			                 first->path);
		glibc = file;
	}
	for (size_t i = 0; glibc && i < glibc->places.count; i++)
		APPEND(places, glibc->places.items[i]);
	return glibc || error_set_code(err, space->failure,
	                               "its C library cannot be found. Leave out --malloc");
}

void malloc_files_free(struct malloc_files *files)
{
	for (struct malloc_file *file; (file = files->first); free(file)) {
		files->first = file->next;
		if (file->fd >= 0)
			close(file->fd);
		free(file->places.items);
	}
}
