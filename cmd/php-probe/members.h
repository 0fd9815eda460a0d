// The processes that are traced. Any thread may call these.
//
// A member is one program in one process: after an exec it is another.
#pragma once

#include "cmd/php-probe/options.h"

struct members *members_new(struct tracer *tracer, const struct options *opts);
void members_free(struct members *members);
DEFINE_AUTO_POINTER(struct members, members_free)

// True also if it is a member already, or was given up. `php`, which may be NULL, is what was found
// in it. The error's code is ENOEXEC if the process is not PHP, EAGAIN if PHP is still starting,
// ECHILD if it leaves its scripts to workers, and ESRCH if it has ended or the run is over.
bool members_add(struct members *members, pid_t pid, struct loaded_php *php, struct error *err);

// Whether such an error is one to tell the user of, among many processes.
bool members_is_refusal(const struct error *err);

// Warns, unless the same was said of another process.
void members_tell_refusal(struct members *members, const struct error *err);

bool members_has(struct members *members, pid_t pid);
void members_remove(struct members *members, pid_t pid);

// Acts on a notice, unless its member has ended. One that was too costly is not added again.
void members_take_notice(struct members *members, const struct notice *notice);

// Hands out each process that was too costly once, in no order. 0 if there is none left.
pid_t members_next_too_costly(struct members *members);

// Drops those that have ended.
void members_review(struct members *members);

// Removes all, and takes no more.
void members_close(struct members *members);

struct member_end {
	uint32_t number;
	int64_t ended_ns; // 0 while it is traced
};

// Who had ended at one moment.
struct member_ends {
	int64_t taken_ns;
	size_t ever;
	struct member_end *items; // by number; one that is missing ended earlier
	size_t count;
	size_t capacity;
};

// Each end is handed out once. Free `items`.
struct member_ends members_take_ends(struct members *members);

// 0 if it had not ended.
int64_t member_ends_find(const struct member_ends *ends, uint32_t number);

struct member_counts {
	size_t live;
	size_t ever;
	size_t refusals;
	size_t masters; // times that one was passed over
	size_t too_costly;
	bool is_closed;
};

struct member_counts members_count(struct members *members);
