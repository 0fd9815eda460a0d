// Processes that the user has named by their pids.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "libcommon/base/error.h"

struct listed_pid {
	pid_t pid;
	int64_t started_ns; // which tells it from a later owner of the number; -1 if it had ended
};

// All zeros is an empty list.
struct pid_list {
	struct listed_pid *items; // in order, and each once
	size_t count;
	size_t capacity;
};

// Reads pids parted by commas, as `pgrep -d,` prints them.
bool pid_list_parse(struct pid_list *list, const char *text, struct error *err);

// Notes which process has each pid now, and warns of those that none has. Fails if that is all of
// them, or if one is a thread's.
bool pid_list_bind(struct pid_list *list, struct error *err);

// Whether the pid is listed, and still belongs to the process that it was bound to.
bool pid_list_has(const struct pid_list *list, pid_t pid);

bool pid_list_has_ended(const struct pid_list *list);

void pid_list_free(struct pid_list *list);
