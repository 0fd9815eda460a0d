#include "cmd/php-probe/pool.h"

#include <errno.h>

#include "libcommon/process/process.h"

#define MAX_WAIT_NS (500 * NS_PER_MS)

static int64_t next_look(const struct found_process *process, int64_t now_ns)
{
	return now_ns + MIN((now_ns - process->since_ns) / 2, MAX_WAIT_NS);
}

static bool is_ours(struct startups *startups, pid_t pid)
{
	return startups_has(startups, pid) || traced_has(startups->traced, pid);
}

static bool try_trace(void *context, struct found_process *process, int64_t now_ns)
{
	struct startups *startups = context;
	struct error err = {0};
	struct loaded_php php = {0};
	if (is_ours(startups, process->pid) ||
	    traced_add(startups->traced, process->pid, &php, &err))
		return true;
	if (err.code == EAGAIN && php.is_program) {
		startups_add(startups, process->pid);
		return true;
	}
	struct process_stat stat;
	if (traced_is_refusal(&err) && process_peek_stat(process->pid, &stat))
		traced_tell_refusal(startups->traced, &err);
	process->offer_ns = next_look(process, now_ns);
	return false;
}

static int64_t check_traced(void *context, struct found_process *process, int64_t now_ns)
{
	return is_ours(context, process->pid) ? next_look(process, now_ns) : 0;
}

static void stop_tracing(void *context, struct found_process *process)
{
	traced_remove(((struct startups *)context)->traced, process->pid);
}

struct process_finder *pool_start(const struct process_choice *processes, struct startups *startups)
{
	return process_finder_start(
		&(struct finder_options){.processes = *processes},
		(struct finder_owner){try_trace, check_traced, stop_tracing, startups});
}
