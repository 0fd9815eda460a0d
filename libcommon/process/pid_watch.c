#include "libcommon/process/pid_watch.h"

#include <stdlib.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/small_file.h"

#define REST_NS (800 * NS_PER_MS)

enum {
	MAX_NEW_PIDS = 1000,
};

// The last field of /proc/loadavg, or 0.
static pid_t read_last_pid(const struct pid_watch *watch)
{
	char text[128];
	const struct str line = small_file_reread(watch->loadavg_fd, text, sizeof(text));
	return (pid_t)strtol(str_after_last(line, ' ').data, NULL, 10);
}

void pid_watch_open(struct pid_watch *watch)
{
	*watch = (struct pid_watch){
		.loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
		.processes = opendir("/proc"),
	};
	watch->last_pid = read_last_pid(watch);
}

void pid_watch_close(struct pid_watch *watch)
{
	if (watch->loadavg_fd >= 0)
		close(watch->loadavg_fd);
	if (watch->processes)
		closedir(watch->processes);
}

void pid_watch_list_new(struct pid_watch *watch, pid_visit_fn *visit, void *context)
{
	const pid_t known = watch->last_pid;
	watch->last_pid = read_last_pid(watch);
	if (watch->last_pid < known || watch->last_pid - known > MAX_NEW_PIDS) {
		watch->next_sweep_ns = 0;
		return;
	}
	for (pid_t pid = known; pid < watch->last_pid;)
		visit(context, ++pid);
}

void pid_watch_sweep(struct pid_watch *watch, int64_t slice_ns, pid_visit_fn *visit, void *context)
{
	const int64_t began = monotonic_ns();
	if (!watch->processes || began < watch->next_sweep_ns)
		return;
	for (const struct dirent *entry; (entry = readdir(watch->processes));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0)
			visit(context, pid);
		if (monotonic_ns() - began > slice_ns)
			return;
	}
	rewinddir(watch->processes);
	watch->next_sweep_ns = monotonic_ns() + REST_NS;
}
