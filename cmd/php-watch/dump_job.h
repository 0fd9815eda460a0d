// A heap dump that is taken and written on a thread of its own, so that watching goes on.
#pragma once

#include "cmd/php-watch/options.h"
#include "libcommon/heap/moment/moment.h"
#include "libcommon/target/request_clock.h"

// Takes a handle of its own on the target. Nothing happens until the job is started.
//
// With a `request`, the dump is of that request or fails with the code ESRCH.
struct dump_job *dump_job_new(const struct target *target, const struct request_clock *request,
                              const struct options *opts, struct error *err);

// The process is held at that moment, unless it is NULL, and is let go once it has been copied.
void dump_job_take_moment(struct dump_job *job, struct moment *moment);

// Adds 1 to the eventfd when it is done. The calling thread must keep SIGTSTP blocked until then.
void dump_job_start(struct dump_job *job, int done_fd);

// Whether the process may be paused by it now.
bool dump_job_is_copying(const struct dump_job *job);

bool dump_job_is_holding(const struct dump_job *job);
bool dump_job_is_done(const struct dump_job *job);

// Waits for it, and frees it. One that was never started fails with the code ECANCELED.
bool dump_job_finish(struct dump_job *job, struct buffer *path, int64_t *pause_ns,
                     struct error *err);
