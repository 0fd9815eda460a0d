// Addresses of the variables and functions that a mapped ELF file defines.
#pragma once

#include "libcommon/base/file_id.h"
#include "libcommon/base/hash.h"
#include "libcommon/space/space.h"

struct symbol {
	const char *name;
	remote_addr addr; // 0 until found
};

// What files were found to define, for searches that all ask for the same names. All zeros is
// empty.
struct symbol_cache {
	struct table files;
	struct arena arena;
};

void symbol_cache_free(struct symbol_cache *cache);

// Sets the address of each symbol that has none yet and that the file defines. `mapping` is the
// one that holds the file's first byte. Returns false if neither the file nor its copy in
// memory can be read. `cache` may
// be NULL.
bool symbols_find(struct space *space, const struct mapping *mapping, struct symbol *symbols,
                  size_t count, struct symbol_cache *cache);

// The same, from a file that stands in for the mapped one.
void symbols_find_in(const char *path, const struct mapping *mapping, struct symbol *symbols,
                     size_t count);

// The same, from one that is open.
void symbols_find_in_fd(int fd, const struct mapping *mapping, struct symbol *symbols,
                        size_t count);
