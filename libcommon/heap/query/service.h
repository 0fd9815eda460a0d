// A heap's queries as JSON, for heap-serve and heap-mcp. The replies have the shapes of reli's:
// {"ok": true, "data": ...}, and for a list also total_count, truncated and limit.
#pragma once

#include <errno.h>

#include "libcommon/heap/findings/findings.h"
#include "libcommon/heap/items/tree.h"
#include "libcommon/heap/query/arguments.h"

enum {
	SERVICE_MAX_ROWS = 1000,
	SERVICE_NOT_FOUND = ENOENT, // an error's code, when the arguments were sound
};

struct service_options {
	const char *path;
	size_t max_reply_bytes; // lists are cut to fit
	size_t default_limit;   // of rows, or 0 for each query's own
};

struct service {
	struct service_options opts;
	const struct graph *graph;
	struct analyses analyses;
	const struct heap_analysis *analysis;
	struct findings findings;
	struct bus_fingerprint fingerprint;
	struct item_tree *items; // see service_items()
};

// The graph and the path must outlive it.
struct service *service_new(const struct graph *graph, const struct service_options *opts);
void service_free(struct service *service);
DEFINE_AUTO_POINTER(struct service, service_free)

// Made when they are first asked for. They change as they are used, so one thread must serve.
struct item_tree *service_items(const struct service *service);

struct query_spec;

// Adds one whole reply, or nothing if it fails.
bool service_answer(struct buffer *out, const struct service *service,
                    const struct query_spec *query, const json_t *arguments, struct error *err);

// Opens a reply's object, and says that all is well.
struct json_writer service_start_reply(struct buffer *out);
