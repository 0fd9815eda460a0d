// Giving a BPF program its sites in the PHP of one process, and the guards' sites with them.
//
// The kernel puts breakpoints into no other process that runs the same file.
#pragma once

#include "libcommon/kernel/loaded_php.h"
#include "libcommon/kernel/loader.h"

struct php_uprobes {
	struct loader *loader;
	// The process is running while they are put in, highest first. So that no call stays open,
	// what ends one has a higher number than what begins it.
	probe_set probes;
	bool is_exec_followed; // with ptrace, so that the probes need not watch for it
};

// For a process that loaded_php_check() has passed. `id` marks the records and rows that come of
// it. The error's code is ESRCH if the process has ended. Undo it with uprobes_detach().
struct uprobe_attachment *php_uprobes_attach(const struct php_uprobes *wanted,
                                             const struct loaded_php *php, pid_t pid, uint32_t id,
                                             struct error *err);
