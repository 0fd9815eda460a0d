// The records of how PHP is set up, and of how busy an FPM pool is. A pool, or any other process,
// has them from its first sample on, so one that stays idle costs nothing.
#pragma once

#include "libcommon/target/target.h"
#include "libcommon/trace/sample.h"

struct record_sender {
	void (*send)(void *context, struct sample record, int64_t time_ns);
	void *context;
};

// Set the sender; zeros do for the rest.
struct server_records {
	struct record_sender sender;
	struct recorded_server **items;
	size_t count;
	size_t capacity;
	int64_t due_ns;
};

// At a target's first sample. `board` is as for fpm_pool_read(), or 0. The target must leave before
// it is freed. The last to leave sends what has changed.
struct recorded_server *server_records_join(struct server_records *records,
                                            const struct target *target, remote_addr board,
                                            int64_t now_ns);
void server_records_leave(struct server_records *records, struct recorded_server *server,
                          const struct target *target, int64_t now_ns);

// Its requests take turns, and are sampled only while they run.
void server_note_coroutines(struct server_records *records, struct recorded_server *server);

// Sends what is due.
void server_records_tend(struct server_records *records, int64_t now_ns);

// Once all have left.
void server_records_free(struct server_records *records);
