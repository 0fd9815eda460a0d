// A live PHP process, found and ready to be read.
#pragma once

#include <signal.h>

#include "libcommon/process/process.h"
#include "libcommon/zend/interpreter.h"

struct target {
	pid_t pid;
	struct process *process; // the thread that runs this PHP
	bool stands_for_all;     // the threads of a thread-safe PHP, of which it is just any one
	bool is_lone;            // no other is read for as long as it lasts
	struct space *space;
	struct interpreter php;
	int64_t grown_ns; // until this monotonic time, it may be idle only because PHP is starting
	// For a source of samples that follows requests.
	remote_addr scoreboard;  // its entry, or 0
	uint64_t routed_request; // the stamp of a server's request whose route is known, or 0
	struct worker_requests *worker;
	struct recorded_server *server;
};

// Who is told of targets as they come and go.
struct target_listener {
	void (*join)(void *context, struct target *target); // takes the target
	void (*leave)(void *context, pid_t tid);            // it has ended, or matches no longer
	// A process cannot be read. The cause is NULL if an earlier one had the same.
	void (*refusal)(void *context, const struct error *cause);
	void *context;
};

// Why a target can be read no longer. All zeros if it has simply ended.
struct target_loss {
	const struct error *failure;
	// Only a lone target's reader need tell these.
	bool is_replaced; // its process has run another program
	bool has_company; // see target_has_company()
};

enum attach_patience {
	ATTACH_WAIT_IF_YOUNG, // until the process is a second old
	ATTACH_WAIT_A_SECOND, // for one that has just replaced its program
	ATTACH_WAIT_FOR_EVER, // until it ends
	ATTACH_DO_NOT_WAIT,
};

// What earlier attaches found, which spares a pool's workers the search. All zeros is empty.
struct attach_memory {
	struct symbol_cache symbols; // its owner frees this
	struct {
		struct file_id program;
		struct interpreter php;
	} recent[16];
	size_t count; // of all that were ever added
};

struct attach_options {
	struct interpreter_hints hints;
	// A new process may not be PHP yet, or PHP may still be starting.
	enum attach_patience patience;
	struct attach_memory *memory;        // may be NULL
	pid_t thread;                        // or 0
	bool any_thread_will_do;             // if none is named; otherwise there must be just one
	bool address_only;                   // a version that we do not know will do
	const volatile sig_atomic_t *cancel; // ends the wait when not 0; may be NULL
};

// `pid` may be a thread's. The message starts with it. Among the error's codes:
//     ESRCH      no such process
//     ENOEXEC    it is not PHP, and did not become PHP
//     ECANCELED  no fault: it was PHP but ended while starting, or the wait was cancelled
struct target *target_attach(pid_t pid, const struct attach_options *options, struct error *err);

// Another thread of a thread-safe PHP. NULL if it has ended, or is not ready.
struct target *target_of_thread(const struct target *sibling, pid_t tid, remote_addr record);

// A handle of its own on the same target, for another of our threads. The error's code is ESRCH if
// the target has ended.
struct target *target_clone(const struct target *target, struct error *err);

// Whether it stands for all the threads, and PHP has others than its own.
bool target_has_company(const struct target *target);

void target_free(struct target *target);
DEFINE_AUTO_POINTER(struct target, target_free)
