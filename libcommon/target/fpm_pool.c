#include "libcommon/target/fpm_pool.h"

#include "libcommon/target/listen_queue.h"
#include "libcommon/target/scoreboard_abi.h"

enum {
	MIN_EPOCH = 1000000000,
	MAX_WORKERS = 1000000,
};

// Where the name and the counts are, before and after the board got a second kind of lock.
static const struct {
	size_t name;
	size_t counts;
} shapes[] = {{16, 56}, {28, 64}};

bool fpm_pool_read(struct space *space, const struct process *worker, remote_addr board,
                   struct fpm_pool *pool)
{
	char head[128];
	struct process_stat stat;
	if (!space_read(space, board, head, sizeof(head)) || !process_read_stat(worker, &stat))
		return false;
	for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
		struct fpm_counts counts;
		memcpy(&counts, head + shapes[i].counts, sizeof(counts));
		if (counts.started_at < MIN_EPOCH || counts.started_at > UINT32_MAX ||
		    counts.slot_count == 0 || counts.slot_count > MAX_WORKERS)
			continue;
		*pool = (struct fpm_pool){
			.master = stat.parent,
			.busy_workers = MIN((uint32_t)MAX(counts.active, 0), counts.slot_count),
			.max_workers = counts.slot_count,
			.requests = counts.requests & INT64_MAX,
		};
		memcpy(pool->name, head + shapes[i].name, sizeof(pool->name) - 1);
		const bool has_free_worker =
			counts.idle > 0 && pool->busy_workers < pool->max_workers;
		pool->has_queue = has_free_worker || listen_queue_read(worker, &pool->queue);
		return true;
	}
	return false;
}
