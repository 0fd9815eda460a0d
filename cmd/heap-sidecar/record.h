// What is said about a dump: in the reply, and in the .meta.json beside it.
#pragma once

#include "cmd/heap-sidecar/request.h"
#include "libcommon/base/buffer.h"
#include "libcommon/graph/summary.h"

struct record {
	const struct request *request;
	const struct dump_facts *facts;
	struct heap_summary summary; // the allocator's counters and the calls
	struct str metadata;         // a JSON object
	struct str path;
	uint64_t bytes;
};

// Each is one line of JSON. The reply is under 100 KiB, whatever the process holds.
void record_add_reply(struct buffer *out, const struct record *record);
void record_add_meta(struct buffer *out, const struct record *record);
