// Who may ask. A heap holds secrets, and loopback is open to every local user and, through the
// browser, to every web site.
#pragma once

#include <microhttpd.h>

#include "cmd/heap-serve/options.h"

enum {
	TOKEN_BYTES = 16,
};

struct guard {
	char token[2 * TOKEN_BYTES + 1];
	const struct options *opts;
};

// Draws a new token. The options must outlive the guard.
bool guard_init(struct guard *guard, const struct options *opts, struct error *err);

// Judges a request by its head. The error's code is the status to refuse it with.
bool guard_admits(const struct guard *guard, struct MHD_Connection *connection, struct error *err);
