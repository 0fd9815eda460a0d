// FPM's scoreboard, which is private and is found by its shape.
#pragma once

#include <stdint.h>

enum fpm_stage {
	FPM_ACCEPTING = 1,
	FPM_EXECUTING = 4,
	FPM_FINISHED = 6, // the script has ended, or has only finished its response
};

struct fpm_time {
	int64_t seconds;
	int64_t microseconds;
};

// How far a worker has come. The times are by its monotonic clock.
struct fpm_progress {
	uint64_t requests;
	int32_t stage;
	struct fpm_time accepted;
	struct fpm_time duration; // of the last script that has ended, from its acceptance
	int64_t accepted_at;      // Unix time
	struct fpm_time stage_began;
};

// The start of struct fpm_scoreboard_proc_s.
struct fpm_slot {
	uint64_t lock[2];
	int32_t is_used;
	int64_t started_at;
	int32_t pid;
	struct fpm_progress progress;
};

// Of struct fpm_scoreboard_s. How far into it this lies depends on the version.
struct fpm_counts {
	int64_t started_at;
	int32_t idle;
	int32_t active;
	int32_t most_active;
	uint64_t requests;
	uint32_t times_full;
	int32_t tcp_queue[3];
	uint32_t slot_count;
};
