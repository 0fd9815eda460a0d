// The server's end of the focus bus: what everyone is looking at, and who listens.
#pragma once

#include "cmd/heap-serve/listeners.h"
#include "libcommon/heap/query/service.h"

struct focus {
	const struct service *service;
	struct listeners listeners;
	struct bus_state state;
	// The events that a new listener starts with.
	struct buffer focus_event;
	struct buffer highlight_event;
};

// What a client may POST to /api/NAME.
struct focus_action {
	const char *name;
	struct signature signature;
	void (*run)(struct focus *focus, const struct arguments *arguments);
};

// The service must outlive it.
void focus_init(struct focus *focus, const struct service *service);
void focus_free(struct focus *focus);

// NULL if there is none.
const struct focus_action *focus_action_named(const char *name);

// The whole reply to /api/focus, and to every action.
void focus_add_state(struct buffer *out, const struct focus *focus);

struct listen_options {
	bool is_terminal;
	bool has_place; // and so does not start at the present focus
};

// NULL if there are too many listeners.
struct MHD_Response *focus_listen(struct focus *focus, struct MHD_Connection *connection,
                                  struct listen_options opts);
