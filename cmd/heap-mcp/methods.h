// What each of the protocol's methods answers. The JSON-RPC around that is in protocol.h.
#pragma once

#include "cmd/heap-mcp/revisions.h"
#include "cmd/heap-mcp/tools.h"

struct method_call {
	struct tools *tools;
	const json_t *id;
	const json_t *params;
	enum revision_kind kind;
};

struct method {
	const char *name;
	unsigned int kinds; // the bits of each `enum revision_kind` that has it
	// Adds the members of the result, or sets an error with an `enum rpc_code`.
	bool (*run)(struct json_writer *json, const struct method_call *call, struct error *err);
	// If set, the request stays open, and `run` adds the params of this notification instead.
	const char *notification;
};

// Adds a request's id, which is a string or a number, or null for NULL.
void method_add_id(struct json_writer *json, const char *key, const json_t *id);

// NULL if no revision has it.
const struct method *method_find(struct str name);

// Runs it, and adds what the revision wants in every result.
bool method_run(const struct method *method, struct json_writer *json,
                const struct method_call *call, struct error *err);
