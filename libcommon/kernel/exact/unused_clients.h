// The classes of cache clients, such as Redis, that a large pool has not been seen to use.
//
// Each probe that goes into or out of one worker makes the kernel visit all the others, and these
// classes have most of the probes. So at first only the methods that set up a client get one. A
// server's objects end with their request, so none can be in use unnoticed.
#pragma once

#include <stdatomic.h>

#include "libcommon/kernel/loader.h"
#include "libcommon/target/rules/rules.h"

// A bit for each class, by unused_clients_number().
typedef uint32_t client_set;

// Set the first, and leave the rest zero.
struct unused_clients {
	const struct loader *loader;
	atomic_bool are_left_out;
	_Atomic client_set used;
	_Atomic client_set probed;  // in every process
	atomic_bool is_any_lacking; // in the round that is under way
};

// Of a built-in row's `Class::*`, below MAX_CLIENTS. For any other function, -1.
int unused_clients_number(const struct rules *rules, const struct rule_function *function);

// No object of such a class does any work before one of these has run. They end with NULL.
extern const char *const unused_clients_setup_methods[];

// A round asks each process whether it lacks probes. Only the first that does is given them, so
// that the guards are not kept waiting. The end returns whether another round is needed.
void unused_clients_begin_round(struct unused_clients *clients);
client_set unused_clients_take_turn(struct unused_clients *clients, client_set left_out);
bool unused_clients_end_round(struct unused_clients *clients);

// Whether one is in use, and not yet probed in every process. Any thread may ask.
bool unused_clients_are_awaited(const struct unused_clients *clients);

// Whether one was used while calls were counted, and before it had its probes.
bool unused_clients_were_missed(const struct unused_clients *clients);
