// The threads of a live process, as we number them and as it does itself.
#pragma once

#include "libcommon/process/process.h"

struct task_name {
	pid_t tid;
	pid_t inner_tid; // in its own pid namespace
	char name[64];
};

// All zeros is an empty list.
struct task_list {
	struct task_name *items;
	size_t count;
	size_t capacity;
};

// Replaces the list. It is empty if the process has ended.
void task_list_read(struct task_list *list, pid_t pid);

const struct task_name *task_list_find_inner(const struct task_list *list, pid_t inner_tid);

void task_list_free(struct task_list *list);
DEFINE_AUTO_VALUE(struct task_list, task_list_free)
