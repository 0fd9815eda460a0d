// Which code lies where in one process. Libraries come and go, so the mappings are listed again
// each second, and sooner for an address that is in none.
#pragma once

#include "libcommon/native/module.h"

enum code_kind {
	CODE_FILE,
	CODE_PHP_JIT,   // opcache's, which is in shared memory
	CODE_OTHER_JIT, // PCRE's, say
};

struct code_region {
	struct mapping mapping;
	struct mapping file; // the same, unless the code was moved out of the file that this maps
	struct str name;
	enum code_kind kind;
	bool is_opened;
	struct module *module; // NULL until then, or if it cannot be read
	uint64_t bias;
};

// Set the first three members; zeros do for the rest.
struct code_map {
	struct module_set *modules;
	struct space *space;
	pid_t pid;

	struct code_region *regions;
	size_t count;
	struct arena paths;
	int64_t listed_ns;
	bool has_missed;
};

// Comes before each stack, and ends the life of every region. `pc` is the first address wanted.
void code_map_refresh(struct code_map *map, remote_addr pc);

// NULL if no code is known to be there.
const struct code_region *code_map_find(struct code_map *map, remote_addr addr);

// A region of the module that has execute_ex, or NULL.
const struct code_region *code_map_find_vm(struct code_map *map);

void code_map_free(struct code_map *map);
