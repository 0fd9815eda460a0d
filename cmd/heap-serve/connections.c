#include "cmd/heap-serve/connections.h"

int connection_fd(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

struct str connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                            const char *name)
{
	struct str value = {0};
	MHD_lookup_connection_value_n(connection, kind, name, strlen(name), &value.data,
	                              &value.len);
	return value;
}

static struct connection_slot *find(struct connections *connections,
                                    const struct MHD_Connection *connection)
{
	for (size_t i = 0; i < connections->count; i++)
		if (connections->slots[i].connection == connection)
			return &connections->slots[i];
	return NULL;
}

static void forget(struct connections *connections, struct connection_slot *slot)
{
	if (slot)
		*slot = connections->slots[--connections->count];
}

static void close_least_deserving(struct connections *connections)
{
	struct connection_slot *least = connections->slots;
	for (size_t i = 1; i < connections->count; i++) {
		struct connection_slot *slot = &connections->slots[i];
		if (slot->rank != least->rank ? slot->rank < least->rank
		                              : slot->since < least->since)
			least = slot;
	}
	// The library owns the socket, and closes it on seeing this.
	shutdown(connection_fd(least->connection), SHUT_RDWR);
	forget(connections, least);
}

void connections_notice(void *context, struct MHD_Connection *connection, void **socket_context,
                        enum MHD_ConnectionNotificationCode change)
{
	(void)socket_context;
	struct connections *connections = context;
	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		forget(connections, find(connections, connection));
		return;
	}
	if (connections->count == MAX_CONNECTIONS)
		close_least_deserving(connections);
	connections->slots[connections->count++] =
		(struct connection_slot){connection, RANK_STRANGER, connections->clock++};
}

void connections_rank(struct connections *connections, struct MHD_Connection *connection,
                      enum connection_rank rank)
{
	struct connection_slot *slot = find(connections, connection);
	if (slot)
		*slot = (struct connection_slot){connection, rank, connections->clock++};
}
