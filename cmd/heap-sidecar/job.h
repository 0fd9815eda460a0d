// One dump, from the request to the reply. It reads what the client controls, so the server runs
// it in a process of its own.
#pragma once

#include "cmd/heap-sidecar/options.h"
#include "cmd/heap-sidecar/peer.h"
#include "cmd/heap-sidecar/request.h"

enum {
	MAX_JOBS = 3, // at a time
};

// Always replies.
void job_run(const struct options *opts, const struct peer *peer,
             const struct dump_request *request);
