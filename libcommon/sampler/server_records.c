#include "libcommon/sampler/server_records.h"

#include "libcommon/base/clock.h"
#include "libcommon/target/cpu_quota.h"
#include "libcommon/target/fpm_pool.h"
#include "libcommon/target/php_setup.h"
#include "libcommon/trace/record.h"

#define INTERVAL_NS NS_PER_SECOND
// So that each piece of a long trace has one.
#define SETUP_INTERVAL_NS (10 * NS_PER_SECOND)

// An FPM pool, or one process.
struct recorded_server {
	pid_t pid;         // for a pool, its master's
	remote_addr board; // or 0
	struct {
		const struct target **items;
		size_t count;
		size_t capacity;
	} targets;
	struct php_setup setup;
	struct cpu_quota quota;
	bool has_coroutines;
	int64_t due_ns;
	int64_t setup_due_ns;
};

static void send_of(const struct server_records *records, const struct recorded_server *server,
                    const struct record *record, int64_t now_ns)
{
	struct sample sample = sample_of_record(record);
	sample.has_pid = true;
	sample.pid = (uint64_t)server->pid;
	records->sender.send(records->sender.context, sample, now_ns);
}

static void send_setup(const struct server_records *records, struct recorded_server *server,
                       int64_t now_ns)
{
	static const char *const opcache_names[] = {[OPCACHE_UNKNOWN] = "",
	                                            [OPCACHE_OFF] = "off",
	                                            [OPCACHE_ON] = "on",
	                                            [OPCACHE_FULL] = "full"};
	const struct target *target = server->targets.items[0];
	const bool is_due = now_ns >= server->setup_due_ns;
	bool has_changed = php_setup_update(&server->setup, target->space);
	struct cpu_quota quota;
	if ((is_due || server->quota.us_per_second) && cpu_quota_read(target->process, &quota)) {
		has_changed |= quota.throttled_us != server->quota.throttled_us;
		server->quota = quota;
	}
	if ((!is_due && !has_changed) || !server->setup.sapi[0])
		return;
	struct record record = {
		RECORD_SETUP,
		.texts = {[RECORD_SAPI] = str_from(server->setup.sapi),
	                  [RECORD_OPCACHE] = str_from(opcache_names[server->setup.opcache]),
	                  [RECORD_XDEBUG] = str_from(server->setup.xdebug)},
	};
	if (server->quota.us_per_second) {
		record_set(&record, RECORD_QUOTA_US, server->quota.us_per_second);
		record_set(&record, RECORD_THROTTLED_US, server->quota.throttled_us);
	}
	if (server->has_coroutines)
		record_set(&record, RECORD_HAS_COROUTINES, 1);
	send_of(records, server, &record, now_ns);
	server->setup_due_ns = now_ns + SETUP_INTERVAL_NS;
}

static void send_pool(const struct server_records *records, const struct recorded_server *server,
                      int64_t now_ns)
{
	struct fpm_pool pool;
	// One may have ended just now.
	for (size_t i = 0; server->board && i < server->targets.count; i++) {
		const struct target *target = server->targets.items[i];
		if (!fpm_pool_read(target->space, target->process, server->board, &pool))
			continue;
		struct record record = {RECORD_POOL,
		                        .texts[RECORD_POOL_NAME] = str_from(pool.name)};
		record_set(&record, RECORD_BUSY_WORKERS, pool.busy_workers);
		record_set(&record, RECORD_MAX_WORKERS, pool.max_workers);
		record_set(&record, RECORD_REQUESTS, pool.requests);
		if (pool.has_queue)
			record_set(&record, RECORD_QUEUE, pool.queue);
		send_of(records, server, &record, now_ns);
		return;
	}
}

struct recorded_server *server_records_join(struct server_records *records,
                                            const struct target *target, remote_addr board,
                                            int64_t now_ns)
{
	struct process_stat stat;
	if (board && !process_read_stat(target->process, &stat))
		board = 0;
	const pid_t pid = board ? stat.parent : target->pid;
	struct recorded_server *server = NULL;
	for (size_t i = 0; i < records->count && !server; i++)
		if (records->items[i]->pid == pid && records->items[i]->board == board)
			server = records->items[i];
	if (!server) {
		server = xcalloc(1, sizeof(*server));
		*server = (struct recorded_server){pid, board, .due_ns = now_ns};
		APPEND(records, server);
	}
	if (!server->setup.sapi[0])
		php_setup_read(&server->setup, &target->php, target->process);
	APPEND(&server->targets, target);
	records->due_ns = MIN(records->due_ns, server->due_ns);
	return server;
}

// A pool is kept, since it may be without a worker for a while.
void server_records_leave(struct server_records *records, struct recorded_server *server,
                          const struct target *target, int64_t now_ns)
{
	if (server->targets.count == 1)
		send_setup(records, server, now_ns);
	size_t place = 0;
	while (server->targets.items[place] != target)
		place++;
	server->targets.items[place] = server->targets.items[--server->targets.count];
	if (server->targets.count > 0 || server->board)
		return;
	for (place = 0; records->items[place] != server;)
		place++;
	records->items[place] = records->items[--records->count];
	free(server->targets.items);
	free(server);
}

void server_note_coroutines(struct server_records *records, struct recorded_server *server)
{
	if (!server->has_coroutines)
		records->due_ns = server->due_ns = server->setup_due_ns = 0;
	server->has_coroutines = true;
}

void server_records_tend(struct server_records *records, int64_t now_ns)
{
	if (now_ns < records->due_ns)
		return;
	records->due_ns = now_ns + INTERVAL_NS;
	for (size_t i = 0; i < records->count; i++) {
		struct recorded_server *server = records->items[i];
		if (server->targets.count == 0)
			continue;
		if (now_ns >= server->due_ns) {
			send_setup(records, server, now_ns);
			send_pool(records, server, now_ns);
			// On whole seconds of the clock, so that all are due together.
			server->due_ns = (now_ns / INTERVAL_NS + 1) * INTERVAL_NS;
		}
		records->due_ns = MIN(records->due_ns, server->due_ns);
	}
}

void server_records_free(struct server_records *records)
{
	for (size_t i = 0; i < records->count; i++) {
		free(records->items[i]->targets.items);
		free(records->items[i]);
	}
	free(records->items);
}
