#include "cmd/php-probe/live_blocks.h"

#include "cmd/php-probe/census.h"

static void take(struct live_blocks *live, size_t place, struct watched_process process,
                 bool is_held)
{
	if (live->is_closed || live->outcomes.items[place] != CENSUS_PENDING ||
	    !traced_has_probes(allocations_traced(live->allocations), process.pid))
		return;
	struct census census = {.allocations = live->allocations,
	                        .totals = &live->totals,
	                        .process = process,
	                        .max_pause_ns = live->max_pause_ns,
	                        .is_held = is_held};
	if (census_take(&census, live->with_malloc)) {
		live->outcomes.items[place] = CENSUS_TAKEN;
	} else if (census.exceeded_ns) {
		live->outcomes.items[place] = CENSUS_TOO_SLOW;
		live->too_slow_count++;
		live->exceeded_ns = MAX(live->exceeded_ns, census.exceeded_ns);
	} else {
		live->torn_count++;
	}
}

// Takes the lock, and leaves it to the caller.
static struct watched_processes lock_and_list(struct live_blocks *live)
{
	pthread_mutex_lock(&live->lock);
	struct watched_processes list = {0};
	allocations_list_processes(live->allocations, &list);
	while (live->outcomes.count < list.count)
		APPEND(&live->outcomes, CENSUS_PENDING);
	return list;
}

static size_t last_place(const struct watched_processes *list, pid_t pid)
{
	for (size_t i = list->count; i-- > 0;)
		if (list->items[i].pid == pid)
			return i;
	return list->count;
}

void live_blocks_take_held(void *context, pid_t pid)
{
	struct live_blocks *live = context;
	if (!traced_has(allocations_traced(live->allocations), pid))
		return;
	const struct watched_processes list = lock_and_list(live);
	const size_t place = last_place(&list, pid);
	if (place < list.count)
		take(live, place, list.items[place], true);
	pthread_mutex_unlock(&live->lock);
	free(list.items);
}

void live_blocks_take_running(struct live_blocks *live)
{
	const struct watched_processes list = lock_and_list(live);
	for (size_t i = 0; i < list.count; i++)
		if (last_place(&list, list.items[i].pid) == i)
			take(live, i, list.items[i], false);
	pthread_mutex_unlock(&live->lock);
	free(list.items);
}

// One that ran another program has let go of everything.
size_t live_blocks_close(struct live_blocks *live)
{
	const struct watched_processes list = lock_and_list(live);
	size_t missed = 0;
	for (size_t i = 0; i < list.count; i++)
		missed += live->outcomes.items[i] != CENSUS_TAKEN &&
		          last_place(&list, list.items[i].pid) == i;
	live->is_closed = true;
	pthread_mutex_unlock(&live->lock);
	free(list.items);
	return missed;
}

void live_blocks_free(struct live_blocks *live)
{
	free(live->totals.items);
	free(live->outcomes.items);
}
