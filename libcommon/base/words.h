// Splits a command line into words, with the shell's quotes and backslash but no expansion.
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/error.h"

// All zeros is an empty list.
struct words {
	char **items; // with a NULL after the last, once anything was split
	size_t count;
	size_t capacity;
	struct arena arena;
};

// Adds to the list. Fails on a quote that is not closed.
bool words_split(struct words *words, const char *line, struct error *err);

void words_free(struct words *words);
