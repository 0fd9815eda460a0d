// Addresses of the variables that a mapped ELF file defines.
#pragma once

#include "libcommon/space/space.h"

struct symbol {
	const char *name;
	remote_addr addr; // 0 until found
};

// Sets the address of each symbol that has none yet and that the file defines. `mapping` is the
// one that holds the file's first byte. Returns false if the file cannot be opened.
bool symbols_find(struct space *space, const struct mapping *mapping, struct symbol *symbols,
                  size_t count);
