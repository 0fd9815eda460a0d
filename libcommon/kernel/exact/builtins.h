// The built-in functions that the rules name: where their code is in a process, and so where their
// probes go. PHP's own tables say that, so a stripped build will do.
#pragma once

#include <stdatomic.h>

#include "libcommon/kernel/exact/code_places.h"
#include "libcommon/kernel/exact/shared.h"
#include "libcommon/kernel/exact/unused_clients.h"
#include "libcommon/target/rules/rules.h"
#include "libcommon/zend/interpreter.h"

// Set the first three, and leave the rest zero. One thread at a time uses it.
struct builtins {
	const struct rules *rules;
	struct loader *loader;
	struct unused_clients clients;
	struct exact_rules *shared; // the program has a copy
	struct code_places code;
	struct sibling_handlers *sibling; // of the last worker of a server, or NULL
	_Atomic uint64_t replacements;    // times that a process has given one of them other code
};

// Gives the rules to the program.
bool builtins_share_rules(struct builtins *builtins, struct error *err);

// As find_places() in traced_processes.h.
bool builtins_find_places(struct builtins *builtins, const struct interpreter *php,
                          struct probed_process *process, struct loose_places *places,
                          struct error *err);

void builtins_free(struct builtins *builtins);

// For a function that makes a prepared statement, whose text a later call will need.
bool builtins_is_preparing(struct str function);
