#include "cmd/php-ps/listing.h"

#include <errno.h>

#include "cmd/php-ps/chosen.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/target/scoreboard.h"
#include "libcommon/target/thread_choice.h"
#include "libcommon/zend/stack/phase.h"

enum {
	MAX_LOCK_ROUNDS = 6,
};

enum loss {
	LOSS_OF_ROW,
	LOSS_OF_STACK,
	LOSS_OF_FIBERS,
};

// Failures of one kind, of which only the first is spelt out.
struct complaint {
	enum loss loss;
	size_t count;
	struct error first;
};

struct lister {
	const struct options *opts;
	struct listing *listing;
	struct attach_memory memory;
	struct still_reader still;
	struct range last_board;
	struct {
		struct complaint *items;
		size_t count;
		size_t capacity;
	} complaints;
};

static void complain(struct lister *lister, enum loss loss, const struct error *cause)
{
	for (size_t i = 0; i < lister->complaints.count; i++) {
		struct complaint *known = &lister->complaints.items[i];
		if (known->loss == loss && known->first.code == cause->code) {
			known->count++;
			return;
		}
	}
	APPEND(&lister->complaints, (struct complaint){loss, 1, *cause});
}

static struct error complaint_text(const struct complaint *complaint)
{
	static const char *const losses[] = {
		[LOSS_OF_ROW] = "processes are left out",
		[LOSS_OF_STACK] = "workers have no stack",
		[LOSS_OF_FIBERS] = "workers have no list of fibers",
	};
	struct error text = complaint->first;
	if (complaint->count > 1)
		error_prefix(&text, "%zu %s, such as this", complaint->count,
		             losses[complaint->loss]);
	return text;
}

static size_t pool_of(struct lister *lister, const struct target *target)
{
	struct listing *listing = lister->listing;
	struct listed_pool pool = {.board = lister->last_board.start};
	struct process_stat stat = {0};
	process_read_stat(target->process, &stat);
	for (size_t i = 0; i < listing->pools.count; i++)
		if (listing->pools.items[i].board == pool.board &&
		    listing->pools.items[i].figures.master == stat.parent)
			return i;
	if (!fpm_pool_read(target->space, target->process, pool.board, &pool.figures))
		return NO_POOL;
	APPEND(&listing->pools, pool);
	return listing->pools.count - 1;
}

static void add_fibers(struct lister *lister, const struct target *target, struct row *row)
{
	struct error err = {0};
	row->has_fibers =
		row->is_idle || suspended_groups_read(&row->fibers, &target->php,
	                                              &lister->listing->store.frames, &err);
	// The heap of a request that has ended is not to be believed.
	if (phase_is_between_requests(&target->php)) {
		suspended_groups_free(&row->fibers);
		row->has_fibers = true;
	}
	if (row->has_fibers || !process_is_alive(target->process))
		return;
	error_prefix(&err, "pid %d: cannot list its fibers", target->process->pid);
	complain(lister, LOSS_OF_FIBERS, &err);
}

static void add_worker(struct lister *lister, struct target *target)
{
	const struct row_source source = {
		.opts = lister->opts,
		.still = &lister->still,
		.target = target,
		.scoreboard_entry =
			scoreboard_find(target->space, target->process, &lister->last_board),
	};
	struct row row;
	struct error err = {0};
	const enum read_result result = row_read(&row, &source, &lister->listing->store, &err);
	error_prefix(&err, "pid %d", target->process->pid);
	if (result == READ_LOST || result == READ_FAILED)
		complain(lister, result == READ_LOST ? LOSS_OF_STACK : LOSS_OF_ROW, &err);
	if (result != READ_TAKEN && result != READ_IDLE && result != READ_LOST) {
		row_free(&row);
		return;
	}
	if (source.scoreboard_entry)
		row.pool = pool_of(lister, target);
	if (lister->opts->with_fibers)
		add_fibers(lister, target, &row);
	APPEND(&lister->listing->rows, row);
}

static void add_threads(struct lister *lister, const struct target *any)
{
	AUTO(live_threads_free) struct live_threads threads = {0};
	live_threads_read(&threads, &any->php, any->pid);
	for (size_t i = 0; i < threads.count; i++) {
		AUTO(target_free)
		struct target *target =
			target_of_thread(any, threads.items[i].task.tid, threads.items[i].record);
		if (target)
			add_worker(lister, target);
	}
}

static bool is_worth_telling(const struct chosen_process *process, int code)
{
	struct process_stat stat;
	if (process->is_named)
		return true;
	if (code == ENOEXEC || code == ESRCH || code == ECANCELED ||
	    !process_peek_stat(process->pid, &stat))
		return false;
	const bool may_be_starting = clock_ns(CLOCK_BOOTTIME) - stat.started_ns < NS_PER_SECOND;
	return code == EAGAIN ? !may_be_starting : code != EPERM || process->looks_wanted;
}

// `thread` is 0 for those that the options choose.
static void add_process(struct lister *lister, const struct chosen_process *process, pid_t thread)
{
	struct attach_options attach = lister->opts->attach;
	attach.patience = process->is_named ? ATTACH_WAIT_IF_YOUNG : ATTACH_DO_NOT_WAIT;
	attach.thread = thread ? thread : attach.thread;
	attach.any_thread_will_do = true;
	attach.memory = &lister->memory;
	struct error err = {0};
	AUTO(target_free) struct target *target = target_attach(process->pid, &attach, &err);
	if (target && target->stands_for_all)
		add_threads(lister, target);
	else if (target)
		add_worker(lister, target);
	else if (is_worth_telling(process, err.code))
		complain(lister, LOSS_OF_ROW, &err);
}

// The row stays as it is if the worker has ended.
static void read_again(struct lister *lister, size_t index)
{
	struct listing *listing = lister->listing;
	const size_t count = listing->rows.count;
	const struct row *old = &listing->rows.items[index];
	add_process(lister, &(struct chosen_process){.pid = old->pid}, old->tid);
	if (listing->rows.count == count)
		return;
	row_free(&listing->rows.items[index]);
	listing->rows.items[index] = listing->rows.items[--listing->rows.count];
}

// It holds a lock that others wait for, or it may have got the one that it waited for.
static bool is_at_lock(const struct row *row)
{
	return row->blocked_count > 0 || (row->waits_for_lock && row->holders.count == 0);
}

// Returns a hash of which rows are at a lock; 0 if nothing waits.
static uint64_t find_holders(struct listing *listing)
{
	AUTO(lock_table_free) struct lock_table *table = NULL;
	struct row *rows = listing->rows.items;
	for (size_t i = 0; i < listing->rows.count; i++)
		rows[i].blocked_count = 0;
	for (size_t i = 0; i < listing->rows.count; i++) {
		if (!rows[i].waits_for_lock)
			continue;
		if (!table)
			table = lock_table_read();
		rows[i].holders = lock_table_find_holders(table, &rows[i].lock);
		// Nothing tells which of a process's threads has a lock.
		for (size_t k = 0; k < rows[i].holders.count; k++) {
			const struct row *holder = listing_find(listing, rows[i].holders.pids[k]);
			if (holder && !holder->tid)
				rows[holder - rows].blocked_count++;
		}
	}
	uint64_t hash = table != NULL;
	for (size_t i = 0; i < listing->rows.count; i++)
		if (is_at_lock(&rows[i]))
			hash = hash_pair(hash, i);
	return hash;
}

// A busy lock changes hands while the rows are read. So a holder's row is believed only if it was
// read between two lists of locks that both name it.
static void settle_locks(struct lister *lister)
{
	struct listing *listing = lister->listing;
	uint64_t before = 0;
	for (int round = 1;; round++) {
		const uint64_t now = find_holders(listing);
		if (now == before || round == MAX_LOCK_ROUNDS)
			return;
		before = now;
		for (size_t i = 0; i < listing->rows.count; i++)
			if (is_at_lock(&listing->rows.items[i]))
				read_again(lister, i);
	}
}

// FPM's own count misses a change that finds its lock taken, until the master next puts it right.
static void count_busy_workers(struct listing *listing, size_t pool)
{
	uint32_t listed = 0, busy = 0;
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct row *row = &listing->rows.items[i];
		listed += row->pool == pool;
		busy += row->pool == pool && !row->is_idle;
	}
	struct fpm_pool *figures = &listing->pools.items[pool].figures;
	if (listed == figures->max_workers || busy > figures->busy_workers)
		figures->busy_workers = MIN(busy, figures->max_workers);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	const enum row_order order = *(const enum row_order *)context;
	if (order == ORDER_AGE && a->age_us != b->age_us)
		return a->age_us > b->age_us ? -1 : 1;
	if (order == ORDER_MEMORY && a->memory.used != b->memory.used)
		return a->memory.used > b->memory.used ? -1 : 1;
	return a->pid != b->pid ? a->pid - b->pid : a->tid - b->tid;
}

static bool explain_empty(const struct options *opts, const struct chosen *chosen,
                          struct error *err)
{
	const struct process_choice *choice = &opts->processes;
	if (choice->pid)
		return error_set(err, "pid %d: it has no PHP worker now", choice->pid);
	if (!choice->selector)
		return error_set(err, "no PHP worker is running%s",
		                 geteuid() == 0 ? "" : " that this user can see");
	if (chosen->master_count > 0)
		return error_set(
			err, "of PHP, only FPM's masters match. Add --follow for their workers");
	return error_set(err, "no PHP process matches. Without -p and -P, php-ps lists them all");
}

bool listing_take(struct listing *listing, const struct options *opts, struct error *err)
{
	AUTO(chosen_free) struct chosen chosen = {0};
	if (!chosen_list(&chosen, &opts->processes, err))
		return false;
	struct lister lister = {.opts = opts, .listing = listing, .still = still_reader_new()};
	for (size_t i = 0; i < chosen.count; i++)
		add_process(&lister, &chosen.items[i], 0);
	settle_locks(&lister);
	symbol_cache_free(&lister.memory.symbols);

	// With no row, the last complaint is the failure.
	const bool is_empty = listing->rows.count == 0;
	explain_empty(opts, &chosen, err);
	for (size_t i = 0; i < lister.complaints.count; i++) {
		*err = complaint_text(&lister.complaints.items[i]);
		if (!is_empty || i + 1 < lister.complaints.count)
			message_warn("%s", err->message);
	}
	free(lister.complaints.items);
	if (is_empty)
		return false;

	for (size_t i = 0; i < listing->pools.count; i++)
		count_busy_workers(listing, i);
	enum row_order order = opts->order;
	qsort_r(listing->rows.items, listing->rows.count, sizeof(struct row), compare_rows, &order);
	return true;
}

const struct row *listing_find(const struct listing *listing, pid_t pid)
{
	for (size_t i = 0; i < listing->rows.count; i++)
		if (listing->rows.items[i].pid == pid)
			return &listing->rows.items[i];
	return NULL;
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->rows.count; i++)
		row_free(&listing->rows.items[i]);
	free(listing->rows.items);
	free(listing->pools.items);
	frame_table_free(&listing->store.frames);
	stack_table_free(&listing->store.stacks);
	arena_free(&listing->store.arena);
}
