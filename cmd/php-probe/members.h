// The processes that are traced. Any thread may call these.
//
// A member is one program in one process: after an exec it is another.
#pragma once

#include "cmd/php-probe/options.h"

struct members *members_new(struct tracer *tracer, const struct options *opts);
void members_free(struct members *members);
DEFINE_AUTO_POINTER(struct members, members_free)

// `state` is what the caller knows, for a PHP that has not started. The error's code is ENOEXEC if
// the process is not PHP, and ESRCH if it has ended or the run is over.
bool members_add(struct members *members, pid_t pid, enum dtrace_switch state, struct error *err);

// Warns, unless the same was said of another process.
void members_tell_refusal(struct members *members, const struct error *err);

bool members_has(struct members *members, pid_t pid);
void members_remove(struct members *members, pid_t pid);

// Notices those that have ended, or have turned out to lack the variable.
void members_review(struct members *members);

// Removes all, and takes no more.
void members_close(struct members *members);

struct member_facts {
	pid_t pid;
	int64_t ended_ns; // 0 while it is traced
};

struct member_facts members_find(struct members *members, uint32_t number);

struct member_counts {
	size_t live;
	size_t ever;
	size_t refusals;
};

struct member_counts members_count(struct members *members);
