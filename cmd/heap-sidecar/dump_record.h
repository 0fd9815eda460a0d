// What is said about a dump: in the reply, and in the .meta.json beside it.
#pragma once

#include "cmd/heap-sidecar/request.h"
#include "libcommon/base/buffer.h"
#include "libcommon/heap/graph/summary.h"

#define DUMP_SUFFIX ".dump"

enum {
	RECORD_OWNER_BYTES = 64, // of a .meta.json, within which it names its owner
};

struct record_owner {
	uint64_t pid;
	uint64_t uid;
};

struct dump_record {
	uid_t uid;
	const struct dump_request *request;
	const struct dump_facts *facts;
	struct heap_summary summary; // the allocator's counters and the calls
	struct str metadata;         // a JSON object
	struct str path;
	uint64_t bytes;
};

// Each is one line of JSON. The reply is under 100 KiB, whatever the process holds.
void dump_record_add_reply(struct buffer *out, const struct dump_record *record);
void dump_record_add_meta(struct buffer *out, const struct dump_record *record);

// Adds the name of the .meta.json that goes with the dump of that name.
void dump_record_name_meta(struct buffer *out, struct str dump_name);

// From the start of a .meta.json. False if it does not say.
bool dump_record_parse_owner(struct str start, struct record_owner *owner);
