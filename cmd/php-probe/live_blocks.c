#include "cmd/php-probe/live_blocks.h"

#include "libcommon/base/id_cache.h"
#include "libcommon/heap/walk/inventory.h"
#include "libcommon/process/pause.h"
#include "libcommon/space/kept_pages.h"
#include "libcommon/space/live.h"

struct census {
	struct allocation_totals *totals;
	pid_t pid;
	struct inventory inventory;
	struct id_cache places; // in the totals, by stack and allocator
};

static bool is_live(const struct inventory *inventory, const struct birth *birth)
{
	struct allocation block;
	return birth->is_malloc ||
	       (inventory_find(inventory, birth->addr, &block) && block.start == birth->addr &&
	        block.size == birth->size && *block.owner != OWNER_FREE);
}

static void count_birth(void *context, const struct birth *birth)
{
	struct census *census = context;
	if (!is_live(&census->inventory, birth))
		return;
	const uint32_t key = 2 * birth->stack->id + birth->is_malloc;
	if (id_cache_get(&census->places, key) == ID_CACHE_MISS) {
		id_cache_put(&census->places, key, (uint32_t)census->totals->count);
		APPEND(census->totals, (struct allocation_total){birth->stack, census->pid,
		                                                 birth->is_malloc, 0, 0});
	}
	struct allocation_total *total = &census->totals->items[id_cache_get(&census->places, key)];
	total->bytes += birth->size;
	total->count++;
}

// No probe sees those being allocated, so a birth at their address is an earlier block's.
static void strike_huge_records(const struct inventory *inventory)
{
	struct allocation block;
	for (size_t i = 0; i < inventory->huge_count; i++)
		if (inventory_find(inventory, inventory->huge_blocks[i].record, &block))
			*block.owner = OWNER_FREE;
}

// A free list that is not followed to its end would leave free blocks looking live.
static bool take_census(struct live_blocks *live, struct watched_process process)
{
	AUTO(space_close) struct space *source = live_space_open(process.pid);
	AUTO(space_close) struct space *space = kept_pages_open(source);
	AUTO(allocator_free) struct allocator allocator = {.heap = process.heap};
	struct census census = {.totals = &live->totals, .pid = process.pid};
	struct error err = {0};
	const bool ok = allocator_read(&allocator, space, &err) &&
	                inventory_take(&census.inventory, &allocator, space, &err) &&
	                census.inventory.damaged_count == 0;
	if (ok) {
		strike_huge_records(&census.inventory);
		allocations_visit_births(live->allocations, process.pid, count_birth, &census);
	}
	inventory_free(&census.inventory);
	id_cache_free(&census.places);
	return ok;
}

// A pause could make the system call in which it sleeps fail.
static bool take_asleep(struct live_blocks *live, struct watched_process watched)
{
	AUTO(process_close) struct process *process = process_open(watched.pid, &(struct error){0});
	struct sleep_watch watch;
	const size_t known = live->totals.count;
	if (process && sleep_watch_begin(process, &watch) && take_census(live, watched) &&
	    sleep_watch_held(process, &watch))
		return true;
	live->totals.count = known;
	return false;
}

static bool take_paused(struct live_blocks *live, struct watched_process process)
{
	struct pause pause;
	if (!pause_request(process.pid, &pause) || !pause_await(&pause))
		return false;
	const bool ok = take_census(live, process);
	pause_end(&pause);
	return ok;
}

// It may have been caught in the middle of changing its allocator's lists.
static bool take_running(struct live_blocks *live, struct watched_process process)
{
	return take_asleep(live, process) || take_paused(live, process) ||
	       take_paused(live, process);
}

// Takes the lock, and leaves it to the caller.
static struct watched_processes lock_and_list(struct live_blocks *live)
{
	pthread_mutex_lock(&live->lock);
	struct watched_processes list = {0};
	allocations_list_processes(live->allocations, &list);
	while (live->taken.count < list.count)
		APPEND(&live->taken, false);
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
	if (!live->is_closed && place < list.count && !live->taken.items[place])
		live->taken.items[place] = take_census(live, list.items[place]);
	pthread_mutex_unlock(&live->lock);
	free(list.items);
}

void live_blocks_take_running(struct live_blocks *live)
{
	const struct watched_processes list = lock_and_list(live);
	for (size_t i = 0; i < list.count; i++)
		if (traced_has(allocations_traced(live->allocations), list.items[i].pid) &&
		    last_place(&list, list.items[i].pid) == i)
			live->taken.items[i] = take_running(live, list.items[i]);
	pthread_mutex_unlock(&live->lock);
	free(list.items);
}

// One that ran another program has let go of everything.
size_t live_blocks_close(struct live_blocks *live)
{
	const struct watched_processes list = lock_and_list(live);
	size_t missed = 0;
	for (size_t i = 0; i < list.count; i++)
		missed += !live->taken.items[i] && last_place(&list, list.items[i].pid) == i;
	live->is_closed = true;
	pthread_mutex_unlock(&live->lock);
	free(list.items);
	return missed;
}

void live_blocks_free(struct live_blocks *live)
{
	free(live->totals.items);
	free(live->taken.items);
}
