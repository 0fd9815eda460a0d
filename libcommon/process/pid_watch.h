// Lists processes: the new ones cheaply, and all of them a slice at a time.
#pragma once

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

typedef void pid_visit_fn(void *context, pid_t pid);

struct pid_watch {
	int loadavg_fd;
	pid_t last_pid;
	DIR *processes;
	int64_t next_sweep_ns;
};

void pid_watch_open(struct pid_watch *watch);
void pid_watch_close(struct pid_watch *watch);

// Visits the ids that the kernel has handed out since the last call, in order. Some are threads',
// and some already dead. If there are very many, or the kernel does not tell, the sweep has them.
void pid_watch_list_new(struct pid_watch *watch, pid_visit_fn *visit, void *context);

// Goes on through all processes for about that long. It rests between one sweep and the next.
void pid_watch_sweep(struct pid_watch *watch, int64_t slice_ns, pid_visit_fn *visit, void *context);
