// Where the probes go in glibc's malloc. Each file is examined once, however many processes map it.
#pragma once

#include "libcommon/kernel/php_uprobes.h"

// All zeros is empty.
struct malloc_files {
	struct malloc_file *first;
};

// Fails if the process has another malloc.
bool malloc_files_add_places(struct malloc_files *files, struct space *space,
                             struct loose_places *places, struct error *err);

void malloc_files_free(struct malloc_files *files);
