// What one worker is doing.
#pragma once

#include "cmd/php-ps/options.h"
#include "cmd/php-ps/still_read.h"
#include "libcommon/process/file_locks.h"
#include "libcommon/zend/stack/suspended.h"
#include "libcommon/zend/value/locals.h"

#define AGE_UNKNOWN (-1)
#define NO_POOL SIZE_MAX

struct row {
	pid_t pid;
	pid_t tid; // 0 unless its PHP is thread-safe
	enum sample_state state;
	bool is_stopped; // by a signal or a debugger
	bool is_idle;    // between requests
	size_t pool;
	int64_t age_us;
	struct str route;
	struct str script; // what stands in the table for a route, where there is none
	bool has_memory;
	struct memory_usage memory;
	struct call call;
	const struct stack *stack; // NULL if it is idle, or could not be read

	bool waits_for_lock;
	struct lock_wait lock;
	struct lock_holders holders;
	size_t blocked_count; // of rows that wait for a lock of its process

	struct locals locals;
	const struct value **frame_locals; // one for each frame, or NULL; NULL where there are none
	bool has_fibers;
	struct suspended_groups fibers;
};

// Owns what rows point to. All zeros is empty.
struct row_store {
	struct frame_table frames;
	struct stack_table stacks;
	struct arena arena;
};

struct row_source {
	const struct options *opts;
	struct still_reader *still;
	struct target *target;
	remote_addr scoreboard_entry; // or 0
};

// Fills all but the pool, the fibers and what depends on other processes. With READ_LOST, the row
// is good but has no stack, and the error says why.
enum read_result row_read(struct row *row, const struct row_source *source, struct row_store *store,
                          struct error *err);

struct str row_state_name(const struct row *row);

void row_free(struct row *row);
