#include "cmd/php-probe/census.h"

#include <sys/ptrace.h>

#include "libcommon/base/clock.h"
#include "libcommon/heap/capture/pause_limit.h"
#include "libcommon/heap/walk/inventory.h"
#include "libcommon/space/kept_pages.h"
#include "libcommon/space/live.h"
#include "libcommon/target/thread_choice.h"

#define STOP_POLL_NS (NS_PER_MS / 10)

enum {
	// It may be caught in the middle of changing its allocator's lists.
	PAUSE_TRIES = 2,
	// A held process also waits while its births are added up.
	HOLD_LIMIT_FACTOR = 2,
	STEPS_PER_CLOCK_READING = 256,
};

struct heap_owner {
	pid_t tid;          // 0 if the thread has ended
	remote_addr record; // in a thread-safe PHP
};

struct heap_owners {
	struct heap_owner *items;
	size_t count;
	size_t capacity;
};

// One try at one heap. As a space, it is the process's memory until the deadline, and then empty.
struct heap_reading {
	struct space space;
	struct space *source;
	struct census *census;
	struct heap_owner owner;
	const struct process *thread;
	struct inventory inventory;
	// What keeps the thread still, if the caller does not.
	const struct sleep_watch *sleep;
	struct limited_pause *pause;
	int64_t deadline_ns; // or 0
	uint32_t steps;
	bool is_late;
	bool has_moved;
};

static bool is_in_time(struct heap_reading *reading)
{
	if (reading->deadline_ns && reading->steps++ % STEPS_PER_CLOCK_READING == 0)
		reading->is_late |= monotonic_ns() >= reading->deadline_ns;
	return !reading->is_late;
}

static void read_in_time(struct space *space, struct span *spans, size_t count)
{
	struct heap_reading *reading = (struct heap_reading *)space;
	if (is_in_time(reading))
		space_read_spans(reading->source, spans, count);
	else
		for (size_t i = 0; i < count; i++)
			spans[i].got = 0;
}

static void let_thread_go(struct heap_reading *reading)
{
	if (reading->sleep)
		reading->has_moved = !sleep_watch_held(reading->thread, reading->sleep);
	if (reading->pause) {
		reading->is_late |= !limited_pause_end(reading->pause);
		reading->deadline_ns = 0;
	}
	reading->sleep = NULL;
	reading->pause = NULL;
}

static void add_birth(struct census *census, const struct birth *birth)
{
	const uint32_t key = 2 * birth->stack->id + birth->is_malloc;
	if (id_cache_get(&census->places, key) == ID_CACHE_MISS) {
		id_cache_put(&census->places, key, (uint32_t)census->totals->count);
		APPEND(census->totals, (struct allocation_total){birth->stack, census->process.pid,
		                                                 birth->is_malloc, 0, 0});
	}
	struct allocation_total *total = &census->totals->items[id_cache_get(&census->places, key)];
	total->bytes += birth->size;
	total->count++;
}

// No birth changes during a visit, so the thread has to wait only for the first.
static void add_if_live(void *context, const struct birth *birth)
{
	struct heap_reading *reading = context;
	let_thread_go(reading);
	struct allocation block;
	if (!birth->is_malloc && !reading->has_moved && is_in_time(reading) &&
	    inventory_find(&reading->inventory, birth->addr, &block) &&
	    block.start == birth->addr && block.size == birth->size && *block.owner != OWNER_FREE)
		add_birth(reading->census, birth);
}

static void add_if_malloc(void *census, const struct birth *birth)
{
	if (birth->is_malloc)
		add_birth(census, birth);
}

// No probe sees those being allocated, so a birth at their address is an earlier block's.
static void strike_huge_records(const struct inventory *inventory)
{
	struct allocation block;
	for (size_t i = 0; i < inventory->huge_count; i++)
		if (inventory_find(inventory, inventory->huge_blocks[i].record, &block))
			*block.owner = OWNER_FREE;
}

// 0 if it has none.
static remote_addr find_heap(const struct census *census, struct heap_owner owner)
{
	if (!owner.record)
		return census->process.heap;
	struct interpreter php = {.space = census->space, .tsrm = census->process.tsrm};
	php.tsrm.record = owner.record;
	struct allocator allocator = {0};
	allocator_find(&allocator, &php, &(struct error){0});
	return allocator.heap;
}

// As when its thread is starting or ending.
static bool has_no_heap(const struct census *census, struct heap_owner owner)
{
	return !find_heap(census, owner) && !census->space->failure;
}

// A free list that is not followed to its end would leave free blocks looking live.
static bool read_heap(struct heap_reading *reading)
{
	static const struct space_backend backend = {.read_spans = read_in_time};
	struct census *census = reading->census;
	AUTO(space_close) struct space *pages = kept_pages_open(census->space);
	reading->space.backend = &backend;
	reading->source = pages;
	AUTO(allocator_free)
	struct allocator allocator = {.heap = find_heap(census, reading->owner)};
	struct error err = {0};
	const bool is_listed =
		allocator_read(&allocator, &reading->space, &err) &&
		inventory_take(&reading->inventory, &allocator, &reading->space, &err) &&
		reading->inventory.damaged_count == 0 && !reading->is_late &&
		!census->space->failure;
	if (is_listed) {
		strike_huge_records(&reading->inventory);
		allocations_visit_births(census->allocations, census->process.pid, add_if_live,
		                         reading);
	}
	let_thread_go(reading);
	inventory_free(&reading->inventory);
	return is_listed && !reading->is_late && !reading->has_moved;
}

static uint64_t heap_size(const struct census *census, struct heap_owner owner)
{
	struct allocator allocator = {.heap = find_heap(census, owner)};
	allocator_read_sizes(&allocator, census->space);
	return allocator.real_size;
}

// A pause could make the system call in which it sleeps fail.
static bool read_asleep(struct heap_reading reading)
{
	struct sleep_watch watch;
	reading.sleep = &watch;
	return sleep_watch_begin(reading.thread, &watch) && read_heap(&reading);
}

static bool read_paused(struct heap_reading reading)
{
	struct census *census = reading.census;
	struct limited_pause pause = {
		.pauser = {.process = reading.thread, .space = census->space},
		.limit_ns = census->max_pause_ns
	                            ? census->max_pause_ns
	                            : pause_limit_default(heap_size(census, reading.owner), 0),
	};
	if (!limited_pause_begin(&pause, &(struct error){0}))
		return false;
	reading.pause = &pause;
	reading.deadline_ns = pause.pauser.began_ns + pause.limit_ns;
	const bool ok = read_heap(&reading);
	if (reading.is_late)
		census->exceeded_ns = pause.limit_ns;
	return ok;
}

// A thread that has ended has let go of everything, unless its whole process has.
static bool take_running(struct census *census, struct heap_owner owner)
{
	AUTO(process_close)
	struct process *thread = owner.tid ? process_open(owner.tid, &(struct error){0}) : NULL;
	const struct heap_reading reading = {.census = census, .owner = owner, .thread = thread};
	bool ok = thread && read_asleep(reading);
	for (int i = 0; thread && !ok && !census->exceeded_ns && i < PAUSE_TRIES; i++)
		ok = read_paused(reading);
	if (ok || !owner.record || census->exceeded_ns)
		return ok;
	return has_no_heap(census, owner) ||
	       (!census->space->failure && (!thread || !process_is_alive(thread)));
}

// Its tracer finds the stop afterwards, and lets it go on.
static void stop_traced_thread(pid_t tid, int64_t deadline_ns)
{
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0)
		return;
	while (!pause_has_taken_effect(&(struct pause){.pid = tid}) && monotonic_ns() < deadline_ns)
		sleep_until(monotonic_ns() + STOP_POLL_NS);
}

static bool take_held(struct census *census, struct heap_owner owner)
{
	if (has_no_heap(census, owner))
		return true;
	struct heap_reading reading = {.census = census,
	                               .owner = owner,
	                               .deadline_ns = census->held_ns + census->hold_limit_ns};
	const bool may_run = owner.tid && owner.tid != census->process.pid;
	AUTO(process_close)
	struct process *thread = may_run ? process_open(owner.tid, &(struct error){0}) : NULL;
	reading.thread = thread;
	if (thread && read_asleep(reading))
		return true;
	if (thread)
		stop_traced_thread(owner.tid, reading.deadline_ns);
	const bool ok = read_heap(&reading);
	if (reading.is_late)
		census->exceeded_ns = census->hold_limit_ns;
	return ok || (!reading.is_late && has_no_heap(census, owner));
}

// None if the table of threads is gone.
static struct heap_owners list_owners(const struct census *census)
{
	struct heap_owners owners = {0};
	if (census->process.heap) {
		APPEND(&owners, (struct heap_owner){.tid = census->process.pid});
		return owners;
	}
	struct interpreter php = {.space = census->space, .tsrm = census->process.tsrm};
	AUTO(php_threads_free) struct php_threads threads = {0};
	AUTO(live_threads_free) struct live_threads live = {0};
	// A size that fitted the first few threads may not fit those that came later.
	if (!threads_list(&php, &threads) &&
	    !(threads_find_table(&php, &(struct error){0}) && threads_list(&php, &threads)))
		return owners;
	live_threads_match(&live, &php, census->process.pid, &threads);
	for (size_t i = 0; i < threads.count; i++) {
		struct heap_owner owner = {.record = threads.items[i].record};
		for (size_t k = 0; k < live.count; k++)
			if (live.items[k].record == owner.record)
				owner.tid = live.items[k].task.tid;
		APPEND(&owners, owner);
	}
	return owners;
}

static int64_t hold_limit_ns(const struct census *census, const struct heap_owners *owners)
{
	if (census->max_pause_ns)
		return census->max_pause_ns;
	uint64_t size = 0;
	for (size_t i = 0; i < owners->count; i++)
		size += heap_size(census, owners->items[i]);
	return HOLD_LIMIT_FACTOR * pause_limit_default(size, 0);
}

bool census_take(struct census *census, bool with_malloc)
{
	census->held_ns = monotonic_ns();
	AUTO(space_close) struct space *space = live_space_open(census->process.pid);
	census->space = space;
	const struct heap_owners owners = list_owners(census);
	if (census->is_held)
		census->hold_limit_ns = hold_limit_ns(census, &owners);
	const size_t known = census->totals->count;
	bool ok = owners.count > 0;
	for (size_t i = 0; ok && i < owners.count; i++)
		ok = (census->is_held ? take_held : take_running)(census, owners.items[i]);
	if (ok && with_malloc)
		allocations_visit_births(census->allocations, census->process.pid, add_if_malloc,
		                         census);
	if (!ok)
		census->totals->count = known;
	id_cache_free(&census->places);
	free(owners.items);
	return ok;
}
