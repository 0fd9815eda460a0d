// What the records of a trace say of PHP's setup, its pools, and how a launched command ended.
#pragma once

#include "libcommon/base/string_table.h"
#include "libcommon/trace/sample.h"

struct pool_totals {
	struct str name;
	uint64_t moments;        // at which it was looked at
	uint64_t full_moments;   // with every worker busy
	uint64_t queued_moments; // and with connections waiting too
	bool knows_queue;
	uint64_t max_workers;
	uint64_t longest_queue;
};

// A cgroup's limit on CPU time, as the records of one process gave it.
struct quota_totals {
	uint64_t quota_us;     // a second
	uint64_t throttled_us; // during the recording
	uint64_t last_reading;
	bool has_reading;
};

struct process_conditions {
	struct pool_totals pool;
	struct quota_totals quota;
};

// All zeros knows nothing.
struct conditions {
	// Of processes that serve the web; the command line has opcache off by default.
	bool has_opcache_on;
	bool has_opcache_off;
	bool has_opcache_full;
	bool has_cli_without_opcache;
	struct buffer xdebug_mode; // empty unless it is on somewhere

	uint64_t exit_count;
	uint64_t longest_run_us;
	uint64_t run_peak_bytes;
	uint64_t failed_status; // of a command that failed, or 0
	uint64_t fatal_signal;  // that ended a command, or 0

	struct process_conditions *processes; // by the id in `names`
	size_t capacity;
	struct string_table names;
	struct buffer scratch;
};

void conditions_add(struct conditions *conditions, const struct sample *record_sample);

void conditions_free(struct conditions *conditions);
