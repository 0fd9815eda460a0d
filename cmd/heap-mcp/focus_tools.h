// The tools that read and move what the user is looking at.
#pragma once

#include "libcommon/bus/bus.h"
#include "libcommon/heap/query/service.h"

struct focus_call {
	struct json_writer *json; // inside the reply's data
	const struct service *service;
	struct bus *bus;
	const struct arguments *arguments;
	enum bus_view view;
	struct bus_state *state; // for the bus to fill
};

struct focus_tool {
	const char *name;
	const char *description;
	bool (*run)(const struct focus_call *call, struct error *err);
	struct signature signature;
	bool moves;
	enum bus_view view; // of a tool that shows one
};

// It ends with one that has no name.
extern const struct focus_tool focus_tools[];
