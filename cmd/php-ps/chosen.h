// The processes that the command line names, which may or may not be PHP.
#pragma once

#include "libcommon/base/alloc.h"
#include "libcommon/process/selector.h"

struct chosen_process {
	pid_t pid;
	bool is_named;     // by its pid, so it should be PHP
	bool looks_wanted; // a refusal is worth a word
};

struct chosen {
	struct chosen_process *items;
	size_t count;
	size_t capacity;
	size_t master_count; // FPM's masters, which are left out
};
DEFINE_ARRAY_OWNER(struct chosen, items, chosen_free)

// Without a choice, that is all processes. The pid of an FPM master stands for its workers.
bool chosen_list(struct chosen *chosen, const struct process_choice *choice, struct error *err);
