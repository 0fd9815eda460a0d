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

// Where a probe that has a loose site goes in one process: in PHP's file, or in an extension's.
struct loose_place {
	int fd; // the same for all places of a file; -1 for PHP's own
	uint32_t probe;
	uint64_t offset;
};

struct loose_places {
	struct loose_place *items;
	size_t count;
	size_t capacity;
};

// A process that loaded_php_check() has passed.
struct probed_process {
	struct loaded_php php;
	pid_t pid;
	uint32_t id;                          // marks the records and rows that come of it
	struct uprobe_attachment *attachment; // NULL at first. Undo it with uprobes_detach()
	// Or NULL. What the program keeps, in one allocation, of a process whose places may change.
	void *known_places;
};

// The binary's own sites go in last, and only the first time. After a failure it may have some of
// the probes. The error's code is ESRCH if the process has ended.
bool php_uprobes_attach(const struct php_uprobes *wanted, struct probed_process *process,
                        const struct loose_places *loose, struct error *err);
