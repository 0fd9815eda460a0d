// The open connections, and how places and turns are shared out so that no user starves another.
#pragma once

#include "cmd/heap-sidecar/peer.h"
#include "cmd/heap-sidecar/request.h"
#include "libcommon/base/buffer.h"

enum {
	MAX_CLIENTS = 256,
};

enum stage {
	STAGE_READING,
	STAGE_QUEUED,
	STAGE_DUMPING,
	STAGE_DONE,
};

struct client {
	struct peer peer;
	enum stage stage;
	int64_t deadline_ns;
	struct buffer line;
	struct dump_request request;
	pid_t job;
};

struct clients {
	struct client *items[MAX_CLIENTS]; // oldest first
	size_t count;
};

// Replies, and leaves it for clients_sweep().
void client_refuse(struct client *client, const char *cause);

// Takes the connection over. It may be refused, or another in its stead.
void clients_admit(struct clients *clients, struct peer peer, int64_t deadline_ns);

// Closes those that are done.
void clients_sweep(struct clients *clients);

// The one whose dump may start now, or NULL.
struct client *clients_next_in_turn(const struct clients *clients);
