// Finding PHP in an address space, and which PHP it is.
#pragma once

#include <regex.h>

#include "libcommon/space/symbols.h"
#include "libcommon/zend/layout.h"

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
};

// What the user says, in place of what we would find. Checked against live data all the same.
struct interpreter_hints {
	const struct layout *layout;  // or NULL
	remote_addr executor_globals; // or 0
	remote_addr sapi_globals;     // or 0
	const regex_t
		*library; // or NULL; a file whose path matches is tried before other libraries
	struct symbol_cache *symbols; // or NULL; not the user's, but from earlier searches
};

// Finds the addresses, from the symbols of the mapped files. The error's code is ENOEXEC if no
// file is PHP, and ENOTSUP if it is a thread-safe one.
bool interpreter_locate(struct space *space, const struct interpreter_hints *hints,
                        struct interpreter *php, struct error *err);

// Then finds the version and its layout, and checks that against live data. The error's code is
// EAGAIN for what a PHP that is still starting would show as well, and EPROTONOSUPPORT for a
// version that has no layout.
bool interpreter_identify(struct interpreter *php, const struct interpreter_hints *hints,
                          struct error *err);
