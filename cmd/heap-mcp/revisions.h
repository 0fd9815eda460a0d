// The protocol's revisions, and which kind a request belongs to.
//
// Up to 2025-11-25, a client names its revision once, in `initialize`. From 2026-07-28 there is no
// such handshake: each request names it in `_meta`. One process serves both kinds.
#pragma once

#include "cmd/heap-mcp/rpc_error.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/heap/query/arguments.h"

// Starts the protocol's own keys in `_meta`.
#define META_PREFIX "io.modelcontextprotocol/"

// Bits, so that a method can belong to both.
enum revision_kind {
	REVISION_HANDSHAKE = 1,
	REVISION_STATELESS = 2,
};

// What `initialize` answers: the revision that was asked for, or else the newest with a handshake.
const char *revision_for_handshake(struct str wanted);

// The revision that a request names. Empty if it names none.
struct str revision_named(const json_t *params);

// Finds a request's kind, and checks its `_meta`. One that says nothing there is of the kind
// `usual`. A failure has an `enum rpc_code`.
bool revision_of_request(const json_t *params, enum revision_kind usual, enum revision_kind *kind,
                         struct error *err);

void revisions_add_list(struct json_writer *json, const char *key);
