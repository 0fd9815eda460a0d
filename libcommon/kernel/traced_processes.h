// The processes that are traced. Any thread may call these.
//
// An attachment is to one program in one process: after an exec there is another, with a new id.
#pragma once

#include "libcommon/kernel/php_uprobes.h"

struct traced_options {
	struct php_uprobes uprobes;
	find_sites_fn *find_sites;
	// What the program asks of a file, and then of a process that may be given probes; the
	// second may be NULL. They are called one at a time, and must not call these functions.
	bool (*check_binary)(const void *context, const struct php_binary *binary,
	                     struct error *err);
	bool (*check_process)(const void *context, const struct loaded_php *php, pid_t pid,
	                      struct error *err);
	// Or NULL. Prepares for a process's first probes, and lists the loose places that it lacks.
	bool (*find_places)(void *context, struct probed_process *process,
	                    struct loose_places *places, struct error *err);
	// Or NULL. Follows that, once all its first probes are in.
	bool (*begin)(void *context, const struct probed_process *process, struct error *err);
	void *context;
};

struct traced_processes *traced_new(const struct traced_options *options);
void traced_free(struct traced_processes *traced);
DEFINE_AUTO_POINTER(struct traced_processes, traced_free)

// True also if it is traced already, or was given up. `php` is what was found
// in it. The error's code is ENOEXEC if the process is not PHP, EAGAIN if PHP is still starting,
// ECHILD if it leaves its scripts to workers, and ESRCH if it has ended or the run is over.
bool traced_add(struct traced_processes *traced, pid_t pid, struct loaded_php *php,
                struct error *err);

// Whether such an error is one to tell the user of, among many processes.
bool traced_is_refusal(const struct error *err);

// Warns, unless the same was said of another process.
void traced_tell_refusal(struct traced_processes *traced, const struct error *err);

// Asks again for the loose places of each process that has `known_places`, and gives it the new
// ones. If that fails, it is given up, and the user is told.
void traced_extend(struct traced_processes *traced);

bool traced_has(struct traced_processes *traced, pid_t pid);
// And has not been given up.
bool traced_has_probes(struct traced_processes *traced, pid_t pid);
void traced_remove(struct traced_processes *traced, pid_t pid);

// Acts on a notice, unless its attachment has ended. One that was too costly is not added again.
// True if it is the first such, which is the one to tell the user of.
bool traced_take_notice(struct traced_processes *traced, const struct notice *notice);

// Hands out each process that was too costly once, in no order. 0 if there is none left.
pid_t traced_next_too_costly(struct traced_processes *traced);

// Drops those that have ended.
void traced_review(struct traced_processes *traced);

// Removes all, and takes no more.
void traced_close(struct traced_processes *traced);

struct attachment_end {
	uint32_t id;
	int64_t ended_ns; // 0 while it is traced
};

// Who had ended at one moment.
struct attachment_ends {
	int64_t taken_ns;
	size_t ever;
	struct attachment_end *items; // by id; one that is missing ended earlier
	size_t count;
	size_t capacity;
};

// Each end is handed out once. Free `items`.
struct attachment_ends traced_take_ends(struct traced_processes *traced);

// When it ended, or 0 if it had not.
int64_t attachment_ends_find(const struct attachment_ends *ends, uint32_t id);

typedef void take_row_fn(void *context, uint64_t item, const void *row, int64_t ended_ns);

// Deletes their rows from a map whose key is a thread_key. `take`, unless NULL, sees each first.
void attachment_ends_sweep(const struct attachment_ends *ends, const struct bpf_map *map,
                           take_row_fn *take, void *context);

struct traced_counts {
	size_t live;
	size_t ever;
	size_t refusals;
	size_t masters; // times that one was passed over
	size_t too_costly;
	bool is_closed;
};

struct traced_counts traced_count(struct traced_processes *traced);
