// Finds the processes that the user has chosen as they come and go, and offers them to its owner.
// It reads only /proc: how to attach to one is up to the owner.
//
// It has no thread: its owner calls it often, and no call takes long. A new process is noticed at
// the next call. One that comes to match later, by an exec or a new title, is found by a sweep of
// all processes within about a second.
#pragma once

#include "libcommon/base/file_id.h"
#include "libcommon/process/selector.h"

enum found_state {
	FOUND_GONE,
	FOUND_NEW,    // it does not match, but is young
	FOUND_CHOSEN, // it is offered from time to time
	FOUND_TAKEN,  // the owner has it, and must notice its end
};

// It may move between two calls of the finder.
struct found_process {
	pid_t pid;
	int64_t since_ns; // when it, or its program, was first seen
	// The owner may set these.
	int64_t offer_ns; // the next, unless it runs another program first
	bool is_refused;  // with its present program, so it is not waited for
	void *attachment;

	enum found_state state;
	bool is_kin;     // the root, or a descendant of what was chosen
	bool is_settled; // taken for good, whatever its title becomes
	int64_t started_ns;
	struct file_id program;
	int64_t look_ns;
};

struct finder_owner {
	// Returns whether it has taken the process.
	bool (*offer)(void *context, struct found_process *process, int64_t now_ns);
	// For one that is taken. Returns when to be called again, or 0 to give it back.
	int64_t (*check)(void *context, struct found_process *process, int64_t now_ns);
	// One that was taken matches no longer: a forked worker has its parent's title at first.
	void (*withdraw)(void *context, struct found_process *process);
	void *context;
};

struct finder_options {
	struct process_choice processes; // its selector has begun; its pid is the root
	bool is_root_our_child;
	size_t max_taken; // 0 for no limit
};

// Offers those that are there already.
struct process_finder *process_finder_start(const struct finder_options *options,
                                            struct finder_owner owner);

// Calls `forget`, unless that is NULL, with each attachment.
void process_finder_free(struct process_finder *finder, void (*forget)(void *attachment));

// Looks at new processes, and at the known ones that are due.
void process_finder_look(struct process_finder *finder, int64_t now_ns);

// Goes on through all processes, for 3% of the time since the last call.
void process_finder_sweep(struct process_finder *finder, int64_t now_ns);

// NULL if it is not known.
struct found_process *process_finder_get(const struct process_finder *finder, pid_t pid);

// If it is still there, it is offered again at once, as one that has run another program; or, if it
// is refused, after a while.
void process_finder_give_back(struct process_finder *finder, struct found_process *process);

// Whether the root has ended, and left nothing to take. A root that is not followed need only be
// refused, or not taken for a second. The same goes for a list of pids. Never true with any other
// selector.
bool process_finder_is_exhausted(const struct process_finder *finder);
