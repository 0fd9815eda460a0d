// Chooses processes as pgrep does, by a pattern over their command lines, or by their pids.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/process/pid_list.h"
#include "libcommon/process/pid_watch.h"

// The arguments are split at blanks, with the shell's quotes and backslash but nothing else of it.
// The usual options are applied here, one process at a time. For any other, pgrep itself is run
// twice a second. Uses getopt(), and leaves it to be started anew.
struct selector *selector_from_pgrep(const char *arguments, struct error *err);

// PCRE. The source must outlive the selector.
struct selector *selector_from_pattern(const char *source, struct error *err);

// Takes the list.
struct selector *selector_from_pids(struct pid_list pids);

void selector_free(struct selector *selector);
DEFINE_AUTO_POINTER(struct selector, selector_free)

// Fails if pgrep is needed, and is missing or refuses the arguments. For pids, see pid_list_bind().
bool selector_begin(struct selector *selector, struct error *err);

bool selector_matches(struct selector *selector, pid_t pid);

// Whether it was made from pids, so that no new process can come to match.
bool selector_is_list(const struct selector *selector);

// Whether it is a list, and all on it have ended.
bool selector_has_ended(const struct selector *selector);

// Does not wait. If pgrep has given a new answer, visits the processes in it.
void selector_refresh(struct selector *selector, pid_visit_fn *visit, void *context);

// The processes that the user has named. With neither a pid nor a selector, there are none.
struct process_choice {
	pid_t pid;                 // just one, which may be a thread
	struct selector *selector; // if there is no pid
	bool follows_descendants;
};

// Begins the selector, or checks that the pid exists. The root of a family need not be PHP.
bool process_choice_begin(const struct process_choice *choice, struct error *err);

static inline void process_choice_free(struct process_choice *choice)
{
	if (choice->selector)
		selector_free(choice->selector);
}
