// The routines of a file or of generated code, to name an address by.
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "libcommon/base/arena.h"

struct routine {
	uint64_t start;
	uint64_t size; // 0 if it was not stated
	const char *name;
	uint32_t rank; // of two that overlap, the higher is kept
};

// All zeros is an empty list.
struct routine_list {
	struct routine *items;
	size_t count;
	size_t capacity;
	struct arena names;
};

// The name is copied. Past a limit far above any real program's, routines are left out.
void routines_add(struct routine_list *list, uint64_t start, uint64_t size, struct str name,
                  uint32_t rank);

// Adds the functions in the file's symbol tables. Returns whether it has a full one.
bool routines_add_symbols(struct routine_list *list, Elf *elf);

// Comes between adding and finding.
void routines_sort(struct routine_list *list);

// The last that starts at or before `addr`, which may end before it too; or NULL.
const struct routine *routines_before(const struct routine_list *list, uint64_t addr);

void routines_free(struct routine_list *list);
