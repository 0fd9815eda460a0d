// The tools that a model is offered: every query, and with a bus those of the focus.
#pragma once

#include "libcommon/bus/bus.h"
#include "libcommon/heap/query/service.h"

struct tools {
	const struct service *service;
	const char *bus_url; // or NULL
	struct bus *bus;     // NULL until it has been joined
};

// Each tool of the focus tries again.
bool tools_join_bus(struct tools *tools, struct error *err);

void tools_free(struct tools *tools);
DEFINE_AUTO_VALUE(struct tools, tools_free)

void tools_add_list(struct json_writer *json, const char *key, const struct tools *tools);

enum tool_outcome {
	TOOL_ANSWERED, // with JSON in `out`
	TOOL_FAILED,
	TOOL_UNKNOWN,
};

enum tool_outcome tools_call(struct buffer *out, struct tools *tools, struct str name,
                             const json_t *arguments, struct error *err);
