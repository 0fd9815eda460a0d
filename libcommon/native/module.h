// A file of machine code, read once however many processes map it, and what is known of each
// address in it that a stack has passed through. Addresses here are the file's own.
#pragma once

#include "libcommon/base/file_id.h"
#include "libcommon/native/function_index.h"
#include "libcommon/native/routines.h"
#include "libcommon/space/space.h"
#include "libcommon/trace/frame.h"

// What a function is to PHP.
enum code_role {
	ROLE_NONE,
	ROLE_VM,       // execute_ex, which runs PHP frames until one marked ZEND_CALL_TOP returns
	ROLE_CALLER,   // sets up such a frame, and then enters the VM or a built-in function
	ROLE_RESUMER,  // the same, for a generator
	ROLE_SWITCHER, // leaves one fiber's C stack for another's
};

enum call_check {
	CALL_UNCHECKED,
	CALL_PRECEDES,
	CALL_ABSENT,
};

struct code_place {
	uint64_t addr;
	bool is_return; // so the instruction that counts is the one before
	bool has_rule;
	enum code_role role;
	const char *function; // NULL if no symbol covers it
	uint64_t function_start;
	struct unwind_rule rule;

	// For others to fill in, on first use.
	enum call_check call_check;
	uint32_t frame_bytes;
	const struct frame *frame;
	uint64_t frame_generation;
};

struct module {
	struct file_id id;
	size_t users;
	uint64_t entry;
	uint64_t vm_start; // of execute_ex, or 0
	uint64_t vm_size;

	Elf *elf;
	char *image; // behind `elf`, if there is no file
	struct cfi *cfi;
	struct routine_list routines;
	struct function_index index;
	struct table places;
	struct arena arena;
};

// All zeros is an empty set.
struct module_set {
	struct module **items;
	size_t count;
	size_t capacity;
};

// The module behind a mapping of the process `pid`, with one more user; NULL if it cannot be read.
struct module *modules_get(struct module_set *set, struct space *space, pid_t pid,
                           const struct mapping *mapping);

// Bounds the memory in use. It ends the life of every place, and of modules that have no user.
void modules_trim(struct module_set *set);

void modules_free(struct module_set *set);

// How far the loader moved the module, from one of its mappings.
bool module_find_bias(const struct module *module, const struct mapping *mapping, uint64_t *bias);

struct code_place *module_place(struct module *module, uint64_t addr, bool is_return);
