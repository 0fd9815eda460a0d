// One request: a line of JSON from a client that is not trusted. Parsing has no other effect.
#pragma once

#include <sys/types.h>

#include "libcommon/base/error.h"
#include "libcommon/base/str.h"
#include "libcommon/space/dump_facts.h"

enum {
	PROTOCOL_VERSION = 1,
	REQUEST_MAX_BYTES = 16 * 1024, // with its newline
};

// The "pid" that a client sends is not here, because nothing may depend on it.
struct dump_request {
	struct limit_error limit_error;
	pid_t tid;               // as the client numbers its threads, or 0
	struct str label;        // any text
	struct json_t *metadata; // an object, or NULL
	struct json_t *document; // owns the two above
};

// The request needs request_free() either way.
bool request_parse(struct str line, struct dump_request *request, struct error *err);

void request_free(struct dump_request *request);
DEFINE_AUTO_VALUE(struct dump_request, request_free)
