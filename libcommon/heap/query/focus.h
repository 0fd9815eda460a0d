// What heap-serve says on its focus bus. The parsers are pure, and take any bytes.
#pragma once

#include "libcommon/heap/graph/graph.h"

enum {
	BUS_MAX_HIGHLIGHTS = 1000,
	BUS_SOURCE_SIZE = 65, // with the NUL
};

enum bus_view {
	BUS_VIEW_ROOTS,
	BUS_VIEW_BACK, // whatever was shown before
	BUS_VIEW_CLASSES,
	BUS_VIEW_TYPES,
	BUS_VIEW_TOP_RETAINED,
	BUS_VIEW_COUNT,
};

extern const char *const bus_view_names[BUS_VIEW_COUNT];

struct bus_nodes {
	node_id items[BUS_MAX_HIGHLIGHTS];
	size_t count;
};

enum bus_event_kind {
	BUS_FOCUS,     // go to `node`
	BUS_HIGHLIGHT, // mark `nodes`, in place of those marked before
	BUS_VIEW,      // show `view`
	BUS_LOST,      // the server has gone
};

struct bus_event {
	enum bus_event_kind kind;
	node_id node;
	struct bus_nodes nodes;
	enum bus_view view;
	char source[BUS_SOURCE_SIZE]; // the sender's word for itself: untrusted text
};

struct bus_state {
	node_id focus;                // or NODE_NONE
	char source[BUS_SOURCE_SIZE]; // of the focus
	node_id selection;            // under an explorer's cursor, or NODE_NONE
	struct bus_nodes highlights;
	uint32_t listener_count;
	uint32_t terminal_count; // of those
};

// The same for copies of one .rmem, and different if node ids would not carry over.
struct bus_fingerprint {
	char text[17];
};

struct bus_fingerprint bus_fingerprint(const struct graph *graph);

// `block` is one server-sent event, without the empty line after it. Returns false for a comment,
// an unknown event, and one that makes no sense for a graph of that size.
bool bus_parse_event(struct str block, uint32_t node_count, struct bus_event *event);

// The body of the reply to /api/focus, or to a POST.
bool bus_parse_state(struct str body, uint32_t node_count, struct bus_state *state);

// The body of the reply to /api/query/hello.
bool bus_parse_hello(struct str body, struct bus_fingerprint *fingerprint);

// Sets the error that a refusal's body gives, and returns false.
bool bus_parse_refusal(struct str body, unsigned status, struct error *err);
