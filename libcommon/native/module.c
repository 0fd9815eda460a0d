#include "libcommon/native/module.h"

#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/named.h"
#include "libcommon/native/debug_file.h"

#define VM_NAME "execute_ex"

enum {
	MAX_IDLE_MODULES = 64,
	MAX_PLACES = 32768,
	MAX_VDSO_BYTES = 1024 * 1024,
	MAX_ENTRY_BYTES = 64,
};

static void name_cold_part_of_vm(struct module *module)
{
	const uint64_t start = module->cfi ? function_index_cold_part(&module->index, module->cfi,
	                                                              module->vm_start)
	                                   : 0;
	if (start)
		routines_add(&module->routines, start, 0, STR(VM_NAME ".cold"), 0);
}

static void add_debug_symbols(struct module *module, const char *path, pid_t pid)
{
	const int fd = debug_file_open(module->elf, path, pid);
	if (fd < 0)
		return;
	Elf *debug = elf_begin(fd, ELF_C_READ, NULL);
	if (debug)
		routines_add_symbols(&module->routines, debug);
	elf_end(debug);
	close(fd);
}

static bool load(struct module *module, const char *path, pid_t pid)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	// Asking for a segment reads them all, while the file is still open.
	if (!module->elf || !gelf_getehdr(module->elf, &header) ||
	    header.e_machine != machine.elf_machine || !gelf_getphdr(module->elf, 0, &segment))
		return false;
	module->entry = header.e_entry;
	module->cfi = cfi_open(module->elf);
	module->index = function_index_read(module->elf);
	if (!routines_add_symbols(&module->routines, module->elf))
		add_debug_symbols(module, path, pid);

	for (size_t i = 0; i < module->routines.count; i++) {
		const struct routine *routine = &module->routines.items[i];
		if (strcmp(routine->name, VM_NAME) == 0) {
			module->vm_start = routine->start;
			module->vm_size = routine->size;
		}
	}
	if (module->vm_start)
		name_cold_part_of_vm(module);
	routines_sort(&module->routines);
	elf_cntl(module->elf, ELF_C_FDDONE);
	return true;
}

static void forget_places(struct module *module)
{
	table_free(&module->places);
	arena_free(&module->arena);
	module->places = (struct table){0};
	module->arena = (struct arena){0};
}

static void module_free(struct module *module)
{
	forget_places(module);
	routines_free(&module->routines);
	if (module->cfi)
		cfi_close(module->cfi);
	elf_end(module->elf);
	free(module->image);
	free(module);
}

// The kernel's own code has no file, and is told apart by its content.
static char *read_vdso(struct space *space, const struct mapping *mapping, struct file_id *id)
{
	const size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
	char *image = xcalloc(1, size);
	space_read(space, mapping->start, image, size);
	*id = (struct file_id){.inode = hash_bytes(image, size, 0), .size = (int64_t)size};
	return image;
}

static struct module *find_known(const struct module_set *set, struct file_id id)
{
	for (size_t i = 0; i < set->count; i++)
		if (file_id_equal(set->items[i]->id, id))
			return set->items[i];
	return NULL;
}

// Takes the image. A file is read, not mapped: one that shrinks under us must not raise SIGBUS.
static struct module *add_module(struct module_set *set, struct file_id id, int fd, char *image,
                                 const char *path, pid_t pid)
{
	elf_version(EV_CURRENT);
	struct module *module = xcalloc(1, sizeof(*module));
	module->id = id;
	module->image = image;
	module->elf = image ? elf_memory(image, (size_t)id.size) : elf_begin(fd, ELF_C_READ, NULL);
	if (!load(module, path, pid)) {
		module_free(module);
		return NULL;
	}
	RESERVE(set->items, set->capacity, set->count + 1);
	return set->items[set->count++] = module;
}

struct module *modules_get(struct module_set *set, struct space *space, pid_t pid,
                           const struct mapping *mapping)
{
	struct file_id id;
	struct stat status;
	char *image = NULL;
	const int fd = mapping->inode ? space_open_mapped_file(space, mapping) : -1;
	if (!mapping->inode)
		image = read_vdso(space, mapping, &id);
	else if (fd >= 0 && fstat(fd, &status) == 0)
		id = file_id_of(&status);
	else
		return NULL;

	struct module *module = find_known(set, id);
	if (module)
		free(image);
	else
		module = add_module(set, id, fd, image, mapping->path, pid);
	if (fd >= 0)
		close(fd);
	if (module)
		module->users++;
	return module;
}

void modules_trim(struct module_set *set)
{
	size_t places = 0, idle = 0;
	for (size_t i = 0; i < set->count; i++) {
		places += set->items[i]->places.count;
		idle += set->items[i]->users == 0;
	}
	if (places <= MAX_PLACES && idle <= MAX_IDLE_MODULES)
		return;

	size_t kept = 0;
	for (size_t i = 0; i < set->count; i++) {
		struct module *module = set->items[i];
		forget_places(module);
		if (module->users > 0)
			set->items[kept++] = module;
		else
			module_free(module);
	}
	set->count = kept;
}

void modules_free(struct module_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		module_free(set->items[i]);
	free(set->items);
}

bool module_find_bias(const struct module *module, const struct mapping *mapping, uint64_t *bias)
{
	const uint64_t end = mapping->file_offset + (mapping->end - mapping->start);
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(module->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD &&
		    !(segment.p_flags & PF_X) == !mapping->executable && segment.p_offset < end &&
		    mapping->file_offset < segment.p_offset + segment.p_filesz) {
			*bias = mapping->start - mapping->file_offset -
			        (segment.p_vaddr - segment.p_offset);
			return true;
		}
	}
	return false;
}

static enum code_role role_of(const char *function)
{
	static const struct named_role {
		const char *name;
		enum code_role role;
	} roles[] = {
		{VM_NAME, ROLE_VM},
		{"zend_call_function", ROLE_CALLER},
		{"zend_execute", ROLE_CALLER},
		{"zend_generator_resume", ROLE_RESUMER},
		{"zend_fiber_switch_context", ROLE_SWITCHER},
	};
	// A suffix such as .cold marks a part of the same function.
	const struct str name = {function, strcspn(function, ".")};
	const struct named_role *known = FIND_NAMED(roles, name);
	return known ? known->role : ROLE_NONE;
}

static void describe(const struct module *module, struct code_place *place)
{
	const uint64_t addr = place->addr - place->is_return;
	place->has_rule = module->cfi && cfi_find_rule(module->cfi, addr, &place->rule);
	const uint64_t start = place->has_rule ? function_index_start(&module->index, addr) : 0;
	place->function_start = start ? start : place->addr;
	// Older C libraries leave _start without a rule.
	if (!place->has_rule && addr - module->entry < MAX_ENTRY_BYTES) {
		place->has_rule = true;
		place->rule = (struct unwind_rule){.is_outermost = true};
		place->function_start = module->entry;
	}

	// In a stripped file, the symbol before an address is mostly some other function's.
	const struct routine *routine = routines_before(&module->routines, addr);
	if (routine &&
	    (addr - routine->start < routine->size || routine->start == place->function_start)) {
		place->function = routine->name;
		place->function_start = routine->start;
		place->role = module->vm_start ? role_of(routine->name) : ROLE_NONE;
	}
}

struct code_place *module_place(struct module *module, uint64_t addr, bool is_return)
{
	const uint64_t hash = hash_pair(addr, is_return);
	struct table_probe probe = table_probe(&module->places, hash);
	for (struct code_place *known; (known = table_next(&probe));)
		if (known->addr == addr && known->is_return == is_return)
			return known;

	struct code_place *place = arena_alloc(&module->arena, sizeof(*place));
	*place = (struct code_place){.addr = addr, .is_return = is_return};
	describe(module, place);
	table_add(&module->places, hash, place);
	return place;
}
