#include "cmd/php-probe/pool.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/process/process.h"

// A new process has this long to take its title or run its program. After that it is the sweep's.
#define YOUTH_NS (250 * NS_PER_MS)
#define SWEEP_SLICE_NS (60 * NS_PER_US)

struct newcomer {
	pid_t pid;
	int64_t seen_ns;
	int64_t next_look_ns;
};

struct probe_pool {
	struct selector *selector;
	struct traced_processes *traced;
	struct startups *startups;
	struct pid_watch watch;
	struct newcomer *newcomers;
	size_t count;
	size_t capacity;
};

static void add_if_chosen(void *context, pid_t pid)
{
	const struct probe_pool *pool = context;
	struct error err = {0};
	struct loaded_php php = {0};
	if (pid == getpid() || traced_has(pool->traced, pid) ||
	    !selector_matches(pool->selector, pid) || !process_is_leader(pid) ||
	    traced_add(pool->traced, pid, &php, &err))
		return;
	struct process_stat stat;
	if (err.code == EAGAIN && php.is_program)
		startups_add(pool->startups, pid);
	else if (traced_is_refusal(&err) && process_peek_stat(pid, &stat))
		traced_tell_refusal(pool->traced, &err);
}

static void note_newcomer(void *context, pid_t pid)
{
	struct probe_pool *pool = context;
	RESERVE(pool->newcomers, pool->capacity, pool->count + 1);
	pool->newcomers[pool->count++] = (struct newcomer){.pid = pid, .seen_ns = monotonic_ns()};
}

struct probe_pool *pool_new(struct selector *selector, struct traced_processes *traced,
                            struct startups *startups)
{
	struct probe_pool *pool = xcalloc(1, sizeof(*pool));
	pool->selector = selector;
	pool->traced = traced;
	pool->startups = startups;
	pid_watch_open(&pool->watch);
	pid_watch_sweep(&pool->watch, INT64_MAX, add_if_chosen, pool);
	return pool;
}

void pool_free(struct probe_pool *pool)
{
	pid_watch_close(&pool->watch);
	free(pool->newcomers);
	free(pool);
}

void pool_update(struct probe_pool *pool)
{
	pid_watch_list_new(&pool->watch, note_newcomer, pool);
	const int64_t now_ns = monotonic_ns();
	for (size_t i = pool->count; i-- > 0;) {
		struct newcomer *newcomer = &pool->newcomers[i];
		if (now_ns < newcomer->next_look_ns)
			continue;
		// A forked process has its parent's title at first.
		if (selector_matches(pool->selector, newcomer->pid))
			add_if_chosen(pool, newcomer->pid);
		else
			traced_remove(pool->traced, newcomer->pid);
		const int64_t age_ns = now_ns - newcomer->seen_ns;
		newcomer->next_look_ns = now_ns + age_ns / 2;
		if (age_ns > YOUTH_NS)
			*newcomer = pool->newcomers[--pool->count];
	}
	selector_refresh(pool->selector, add_if_chosen, pool);
	pid_watch_sweep(&pool->watch, SWEEP_SLICE_NS, add_if_chosen, pool);
}
