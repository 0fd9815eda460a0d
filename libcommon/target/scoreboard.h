// What FPM's master knows about a worker's request: the figures behind its status page and slow
// log.
//
// They are there whatever the script does. The structure is private, so it is recognised by its
// shape.
#pragma once

#include "libcommon/process/process.h"
#include "libcommon/space/ranges.h"
#include "libcommon/space/space.h"
#include "libcommon/target/scoreboard_abi.h"

struct scoreboard_entry {
	uint64_t request; // how many the worker has begun
	enum fpm_stage stage;
	bool is_executing; // the request has reached its script
	int64_t since_ns;  // when it did, or later finished its response, by the worker's monotonic
	                   // clock
	int64_t accepted_ns; // by that clock too
	int64_t duration_ns; // of the last script that has ended, as the access log has it
	bool is_our_clock;   // it is not in another time namespace
};

// The entry of that process, or 0 if it is no FPM worker. It stays in its place for life.
//
// `last_board` is where the last was found, or zeros. A worker's siblings have it there too, which
// spares listing their mappings.
remote_addr scoreboard_find(struct space *space, const struct process *process,
                            struct range *last_board);

// The worker may be changing it: read it twice.
bool scoreboard_read(struct space *space, remote_addr addr, struct scoreboard_entry *entry);

// The same from a copy.
bool scoreboard_decode(const struct fpm_progress *progress, struct scoreboard_entry *entry);
