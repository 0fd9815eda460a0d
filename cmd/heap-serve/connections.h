// Keeps room for the next client. A timeout alone cannot: a request may trickle in for ever.
#pragma once

#include <microhttpd.h>

#include "libcommon/base/str.h"

enum {
	MAX_CONNECTIONS = 256,
};

// Those lowest in rank are closed first, and of those the one that has had it longest.
enum connection_rank {
	RANK_STRANGER,
	RANK_ADMITTED,
	RANK_LISTENER,
};

struct connection_slot {
	struct MHD_Connection *connection;
	enum connection_rank rank;
	uint64_t since;
};

// All zeros is an empty one.
struct connections {
	struct connection_slot slots[MAX_CONNECTIONS];
	size_t count;
	uint64_t clock;
};

// For MHD_OPTION_NOTIFY_CONNECTION, with a `struct connections` as its context.
void connections_notice(void *context, struct MHD_Connection *connection, void **socket_context,
                        enum MHD_ConnectionNotificationCode change);

void connections_rank(struct connections *connections, struct MHD_Connection *connection,
                      enum connection_rank rank);

int connection_fd(struct MHD_Connection *connection);

// A header or an argument of the URL. Empty if there is none.
struct str connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                            const char *name);
