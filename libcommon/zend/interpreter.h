// Finding PHP in an address space, and which PHP it is.
#pragma once

#include <regex.h>

#include "libcommon/base/pattern.h"
#include "libcommon/space/dump_facts.h"
#include "libcommon/space/symbols.h"
#include "libcommon/zend/layout/layout.h"

// Of a thread-safe build: see threads.h. All zeros for any other.
struct tsrm {
	// Variables that hold the number of each block of globals.
	remote_addr executor_id;
	remote_addr compiler_id;
	remote_addr sapi_id;
	remote_addr basic_id;
	remote_addr output_id;
	remote_addr executor_offset; // from 7.4 on
	remote_addr code;            // some of PHP's own, which tells its file from its host's
	remote_addr file_start;
	remote_addr table;
	uint32_t table_size;
	remote_addr record; // of the thread whose globals the interpreter has
};

// What leads to the cycle collector's globals: see collector.h. 0 where there is no such symbol.
struct gc_symbols {
	remote_addr enabled_code;   // from 7.3 on
	remote_addr protected_code; // likewise
	remote_addr globals;
	remote_addr globals_id; // in a thread-safe build
};

struct interpreter {
	struct space *space;
	const struct layout *layout;
	char version[32]; // PHP_VERSION; empty if the process did not tell
	remote_addr executor_globals;
	// These are 0 where the symbol was not found.
	remote_addr compiler_globals;
	remote_addr sapi_globals;
	remote_addr sapi_module;
	remote_addr basic_globals;
	remote_addr output_globals;
	remote_addr module_registry;
	remote_addr frameless_functions;
	remote_addr vm_kind_code;
	struct gc_symbols gc;
	bool is_thread_safe;
	struct tsrm tsrm;
};

// What the user says, in place of what we would find. Checked against live data all the same.
struct interpreter_hints {
	const struct layout *layout;  // or NULL
	const char *layout_path;      // if that came from a file
	remote_addr executor_globals; // or 0
	remote_addr sapi_globals;     // or 0
	const regex_t *library;       // or NULL; a file whose path matches is tried before others
	struct pattern *file;         // or NULL; only a file whose path matches can be PHP
	const char *file_copy;        // or NULL; has the symbols of the file that is PHP
	struct symbol_cache *symbols; // or NULL; not the user's, but from earlier searches
};

// Finds the addresses, from the symbols of the mapped files. The error's code is ENOEXEC if no
// file is PHP. A thread-safe one is left with its table of threads, and without globals: enter one
// of the threads next.
bool interpreter_locate(struct space *space, const struct interpreter_hints *hints,
                        struct interpreter *php, struct error *err);

// An address in the file that holds PHP.
static inline remote_addr interpreter_file_addr(const struct interpreter *php)
{
	return php->is_thread_safe ? php->tsrm.code : php->executor_globals;
}

// Then finds the version and its layout, and checks that against live data. The error's code is
// EAGAIN for what a PHP that is still starting would show as well, and EPROTONOSUPPORT for a
// version without a layout.
bool interpreter_identify(struct interpreter *php, const struct interpreter_hints *hints,
                          struct error *err);

// In place of both steps, takes the addresses that a dump gives.
struct interpreter interpreter_of_dump(struct space *space, const struct dump_facts *facts,
                                       const struct layout *layout);
