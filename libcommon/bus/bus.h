// A client of heap-serve's focus bus, which keeps terminals, browsers and models on one node.
//
// No call waits for the server longer than BUS_PATIENCE_MS, and those made on every key do not
// wait at all. A node that the bus names is always in the graph. Use a bus from one thread.
#pragma once

#include "libcommon/heap/query/focus.h"

// A command line is public, and the URL holds the token.
#define BUS_URL_VARIABLE "PIPESPY_BUS"
#define BUS_URL_HELP \
	"share the focus through the heap-serve that printed URL; the default is $" BUS_URL_VARIABLE

enum {
	BUS_PATIENCE_MS = 2000,
};

// The value of --bus, or without that option (NULL) the environment's. NULL if it is empty.
const char *bus_choose_url(const char *option);

struct bus_options {
	const char *url;  // as heap-serve printed it, though a tunnel may have changed the port
	const char *name; // of this program: letters and dashes
	bool listens;     // whether bus_next() will be called
};

// Refuses a server of another heap. The graph must outlive the bus. No error quotes the token.
struct bus *bus_join(const struct bus_options *opts, const struct graph *graph, struct error *err);
void bus_leave(struct bus *bus);
DEFINE_AUTO_POINTER(struct bus, bus_leave)

// Readable when bus_next() may have something. Ask before each poll(): it is -1 from BUS_LOST
// until a bus_focus() finds the server again.
int bus_fd(const struct bus *bus);

// Never waits. Call it until it returns false. The first events give the present focus and
// highlights, if any; what this client sent does not come back.
bool bus_next(struct bus *bus, struct bus_event *event);

// These move everyone else, and give the state after that.
bool bus_focus(struct bus *bus, node_id node, struct bus_state *state, struct error *err);
bool bus_highlight(struct bus *bus, const struct bus_nodes *nodes, struct bus_state *state,
                   struct error *err);
bool bus_show_view(struct bus *bus, enum bus_view view, struct bus_state *state, struct error *err);

// Says which node is under the cursor, or NODE_NONE, for whoever asks. It moves no one, never
// waits, and is cheap enough for every key.
void bus_select(struct bus *bus, node_id node);

bool bus_get_state(struct bus *bus, struct bus_state *state, struct error *err);
