// --exact: a record of every request, call and exception, from uprobes.
//
//     exact = exact_open(...);  then exact_launch(), if there is a command
//     exact_add() each target that is there;  exact_start()
//     while sampling: exact_add() and exact_remove() as targets come and go, and exact_drain()
//     exact_stop();  name the last samples;  exact_finish();  exact_check();  exact_close()
//
// All calls come from one thread. Probes are put in and taken out by threads of its own, so a
// stalled output keeps none in place that would do harm.
#pragma once

#include "libcommon/process/launch.h"
#include "libcommon/target/target.h"
#include "libcommon/trace/sample.h"
#include "optional.h"

struct exact;
struct rules;

struct exact_options {
	const struct rules *rules; // must outlive it
	bool launches;             // exact_launch() will be called
	bool with_pid;             // in the records
};

// Is handed each record, as a sample that lasts until it returns. They are not in order of time.
struct exact_sink {
	void (*take)(void *context, const struct sample *record);
	void *context;
};

// What sampling saw of a request.
struct sampled_request {
	pid_t tid;
	int64_t time_ns; // monotonic
	// Of a job, or a request in a long-running worker: see route_run_identity(). Otherwise 0.
	remote_addr frame;
	uint64_t identity;
};

// Call it before launching a command, and before changing this thread's priority or CPUs.
struct exact *exact_open(const struct exact_options *options, struct error *err);

// In place of launch_command(): PHP has its probes before its first line, and waits a little for
// exact_start(). It is followed with ptrace until exact_release(), so nothing else may pause it, or
// wait for it, before then.
pid_t exact_launch(struct exact *exact, const struct launch_options *launch,
                   bool follows_descendants, struct error *err);

// Neither waits. They do nothing after exact_launch(), which finds its own processes.
void exact_add(struct exact *exact, const struct target *target);
void exact_remove(struct exact *exact, pid_t tid);

// Waits until those that were added have their probes. False if some were refused, and none has.
bool exact_start(struct exact *exact);

// Passes on the records that are a second or so old. Call it several times a second.
void exact_drain(struct exact *exact, struct exact_sink sink);

// Whether the probes have seen that request too. If so, its record comes from here, and `served`
// is given its id and route, which lasts until the next call. A declared route that `served` came
// with is used if the probes saw none.
bool exact_name_request(struct exact *exact, struct sampled_request sampled,
                        struct served_request *served);

// Nothing is counted from now on.
void exact_stop(struct exact *exact);

// Begins to remove the probes, passes on the last records, and warns of any that are missing.
void exact_finish(struct exact *exact, struct exact_sink sink);

// False if no process ever had probes because all were refused.
bool exact_check(struct exact *exact, struct error *err);

// Waits until the probes are gone, and lets a command go. Records that are left are dropped.
void exact_release(struct exact *exact);

void exact_close(struct exact *exact);

// None of this is built without libbpf, and nothing is called after exact_open() has failed.
#if !HAVE_LIBBPF
#define exact_open(options, err) \
	((void)(options), error_set(err, "--exact: this build was made without libbpf"), NULL)
#pragma weak exact_launch
#pragma weak exact_add
#pragma weak exact_remove
#pragma weak exact_start
#pragma weak exact_drain
#pragma weak exact_name_request
#pragma weak exact_stop
#pragma weak exact_finish
#pragma weak exact_check
#pragma weak exact_release
#pragma weak exact_close
#endif

DEFINE_AUTO_POINTER(struct exact, exact_close)
