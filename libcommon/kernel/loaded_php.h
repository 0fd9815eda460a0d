// The PHP in one process, and whether it may be given probes now.
//
// As PHP starts, opcache.huge_code_pages copies its code into anonymous memory. The kernel knows
// nothing of a breakpoint in that copy: it kills whoever meets it, and is never removed. So no
// probe goes into a PHP that is starting, or into a master, which starts again at each reload and
// hands its breakpoints down to every worker.
#pragma once

#include "libcommon/kernel/php_binary.h"

// Whether a process was started with USE_ZEND_DTRACE.
enum dtrace_switch {
	SWITCH_UNKNOWN,
	SWITCH_OFF,
	SWITCH_ON,
};

struct loaded_php {
	struct php_binary *binary;
	uint64_t bias;            // from the addresses in its file to those in the process
	bool is_program;          // rather than a library
	remote_addr started_flag; // a byte that is 0 until it has started
	bool has_started;
	// The rest is known once it has.
	enum sapi sapi;
	enum dtrace_switch state;
	bool has_moved_code;
	bool has_served; // a request, or is serving one
};

// Looks at the files that are really mapped. The error's code is ENOEXEC if none is PHP.
bool loaded_php_find(struct binary_cache *cache, pid_t pid, struct loaded_php *php,
                     struct error *err);

// Fails unless it may be given probes. The error's code is EAGAIN if it is still starting, and
// ECHILD if it is a master.
bool loaded_php_check(const struct loaded_php *php, pid_t pid, struct error *err);

// Asks the process again.
bool loaded_php_has_started(const struct loaded_php *php, pid_t pid);
