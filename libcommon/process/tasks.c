#include "libcommon/process/tasks.h"

#include <dirent.h>
#include <stdio.h>

void task_list_read(struct task_list *list, pid_t pid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	list->count = 0;
	DIR *folder = opendir(path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		struct task_name task = {.tid = (pid_t)strtol(entry->d_name, NULL, 10)};
		struct process_status status;
		if (task.tid <= 0 || !process_peek_status(task.tid, &status))
			continue;
		task.inner_tid = status.inner_tid ? status.inner_tid : task.tid;
		memcpy(task.name, status.name, sizeof(task.name));
		APPEND(list, task);
	}
	if (folder)
		closedir(folder);
}

const struct task_name *task_list_find_inner(const struct task_list *list, pid_t inner_tid)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].inner_tid == inner_tid)
			return &list->items[i];
	return NULL;
}

void task_list_free(struct task_list *list)
{
	free(list->items);
	*list = (struct task_list){0};
}
