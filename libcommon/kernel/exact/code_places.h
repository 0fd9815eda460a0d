// From the address of a C function in a process to the places of its probes in a file. Each file is
// examined once, however many processes map it.
#pragma once

#include "libcommon/base/hash.h"
#include "libcommon/kernel/php_uprobes.h"

// All zeros is empty.
struct code_places {
	struct examined_file *files;
	struct table functions;
	struct arena arena;
};

// In one process. Leave the last two zero.
struct code_search {
	struct space *space;
	const struct mapping_list *mappings;
	const struct php_binary *binary;
	struct loose_places *places;
	const struct mapping *mapping; // that was used last
	struct examined_file *file;
};

// Adds its entry for that probe, and for a call its exits too, unless they are there already.
bool code_places_add(struct code_places *code, struct code_search *search, remote_addr function,
                     uint32_t probe, struct error *err);

void code_places_free(struct code_places *code);
