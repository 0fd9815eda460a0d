// Runs pgrep itself, again and again, with no shell.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/process/pid_watch.h"

// `argv` must outlive it.
struct pgrep *pgrep_new(char *const *argv);
void pgrep_free(struct pgrep *pgrep);

// Waits for a first answer.
bool pgrep_ask(struct pgrep *pgrep, struct error *err);

// Does not wait. Asks again when it is time, and visits the pids of an answer that has come.
void pgrep_refresh(struct pgrep *pgrep, pid_visit_fn *visit, void *context);

// Whether the pid was in the last answer.
bool pgrep_lists(const struct pgrep *pgrep, pid_t pid);
