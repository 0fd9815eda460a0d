// Takes a copy of a PHP process's memory as it was at one moment.
//
// A process that is asleep is copied without its knowledge; one that runs is paused for the copy.
// Nothing is printed or written out meanwhile, so no reader can lengthen the pause.
// rdump_write() and rdump_save() take its `facts` and `snapshot`.
#pragma once

#include <stdatomic.h>

#include "libcommon/base/side_job.h"
#include "libcommon/heap/capture/copy_buffer.h"
#include "libcommon/heap/capture/plan.h"
#include "libcommon/heap/walk/tracking.h"
#include "libcommon/process/process.h"
#include "libcommon/space/dump_facts.h"
#include "libcommon/space/snapshot.h"

enum {
	CAPTURE_TRIES = 3, // to copy a process while it sleeps
};

struct heap_capture;

struct capture_options {
	struct plan_options plan;
	bool no_pause;
	bool show_progress;
	uint64_t max_memory;  // for the copy, which takes at most half the headroom in any case
	uint64_t max_size;    // a larger copy is refused, with the code EDQUOT; 0 for no limit
	int64_t max_pause_ns; // past it the capture fails, with the code ETIME; 0 to go by its size
	// Or NULL. The caller holds the process until this is set, which abandons the copy.
	const atomic_bool *end_of_hold;
	// Or NULL. Called after each try at a live process, while it is still as it was copied.
	void (*on_copy)(void *context, pid_t pid, struct heap_capture *capture);
	void *context;
};

enum capture_method {
	CAPTURE_AT_REST, // it was asleep throughout, or it is a core
	CAPTURE_PAUSED,
	CAPTURE_PAUSED_IN_SLEEP, // it woke during every try, and so was paused though it may wait
	CAPTURE_RUNNING,         // the copy may be torn
};

struct heap_capture {
	struct snapshot snapshot;
	struct dump_facts facts;
	enum capture_method method;
	int64_t pause_ns;
	uint64_t size; // of the snapshot's regions
	uint64_t unreadable_size;
	uint64_t spilled_size;
	struct copy_buffer buffer;
	// For on_copy to fill, which may leave that to the job.
	struct tracking tracking;
	struct side_job tracking_job;
};

// `process` is NULL if the interpreter's space is not live. Other threads must have SIGTSTP
// blocked. The capture does not refer to either afterwards.
struct heap_capture *capture_take(const struct interpreter *php, const struct process *process,
                                  const struct capture_options *options, struct error *err);

void capture_free(struct heap_capture *capture);
DEFINE_AUTO_POINTER(struct heap_capture, capture_free)
