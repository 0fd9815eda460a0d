// heap-dump --track: watching what PHP allocates, so that its dump can say where.
#pragma once

#include "libcommon/heap/capture/capture.h"
#include "libcommon/target/target.h"
#include "optional.h"

// `is_launched` is for processes that are under our ptrace from their start.
struct tracker *tracker_open(bool is_launched, struct error *err);

// Waits until the probes are gone.
void tracker_close(struct tracker *tracker);

// Watches one running process until the time is over, or a signal comes. The probes stay.
bool tracker_run(struct tracker *tracker, pid_t pid, int64_t duration_ns, bool is_quiet,
                 struct error *err);

// The hooks of moment_options and capture_options, whose context is a tracker.
void tracker_on_php_start(void *context, const struct target *target);
void tracker_on_exec(void *context, pid_t pid);
void tracker_on_copy(void *context, pid_t tid, struct heap_capture *capture);

// Takes the probes out, and gives the capture's facts their `tracking`, which lasts until the
// tracker is closed. A capture of a process that had no probes is left as it is.
void tracker_finish(struct tracker *tracker, struct heap_capture *capture);

// None of this is built without libbpf, and nothing is called after tracker_open() has failed.
#if !HAVE_LIBBPF
#define tracker_open(is_launched, err) \
	((void)(is_launched), error_set(err, "--track: this build was made without libbpf"), NULL)
#pragma weak tracker_close
#pragma weak tracker_run
#pragma weak tracker_on_php_start
#pragma weak tracker_on_exec
#pragma weak tracker_on_copy
#pragma weak tracker_finish
#endif

DEFINE_AUTO_POINTER(struct tracker, tracker_close)
