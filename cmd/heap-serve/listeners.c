#include "cmd/heap-serve/listeners.h"

#include "cmd/heap-serve/connections.h"

enum {
	BLOCK_SIZE = 16384,
	MAX_BACKLOG = 256 * 1024,
};

struct event_listener {
	struct listeners *owner;
	struct MHD_Connection *connection;
	bool is_terminal;
	bool is_suspended;
	bool has_ended;
	// Both hold whole events, so the backlog can be dropped without cutting one.
	struct buffer sending;
	size_t sent;
	struct buffer backlog;
};

static void wake(struct event_listener *listener)
{
	if (!listener->is_suspended)
		return;
	MHD_resume_connection(listener->connection);
	listener->is_suspended = false;
	listener->owner->has_woken = true;
}

static void end(struct event_listener *listener)
{
	listener->has_ended = true;
	wake(listener);
}

static ssize_t read_events(void *context, uint64_t position, char *to, size_t room)
{
	(void)position;
	struct event_listener *listener = context;
	if (listener->has_ended)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (listener->sent == listener->sending.len) {
		listener->sent = listener->sending.len = 0;
		buffer_add_str(&listener->sending, buffer_str(&listener->backlog));
		listener->backlog.len = 0;
	}
	const size_t count = MIN(room, listener->sending.len - listener->sent);
	if (count == 0) {
		MHD_suspend_connection(listener->connection);
		listener->is_suspended = true;
		return 0;
	}
	memcpy(to, listener->sending.data + listener->sent, count);
	listener->sent += count;
	return (ssize_t)count;
}

static void remove_listener(void *context)
{
	struct event_listener *listener = context;
	struct listeners *listeners = listener->owner;
	size_t place = 0;
	while (listeners->items[place] != listener)
		place++;
	listeners->items[place] = listeners->items[--listeners->count];
	listeners->terminal_count -= listener->is_terminal;
	buffer_free(&listener->sending);
	buffer_free(&listener->backlog);
	free(listener);
}

struct MHD_Response *listeners_add(struct listeners *listeners, struct MHD_Connection *connection,
                                   bool is_terminal, struct str present)
{
	if (listeners->count == MAX_LISTENERS)
		return NULL;
	struct event_listener *listener = xcalloc(1, sizeof(*listener));
	*listener = (struct event_listener){
		.owner = listeners,
		.connection = connection,
		.is_terminal = is_terminal,
	};
	listeners->items[listeners->count++] = listener;
	listeners->terminal_count += is_terminal;
	// Some browsers call a stream open only once it has a body.
	buffer_add_str(&listener->sending, STR("retry: 1000\n\n"));
	buffer_add_str(&listener->sending, present);

	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, BLOCK_SIZE, read_events, listener, remove_listener);
	if (!response) {
		remove_listener(listener);
		return NULL;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	return response;
}

void listeners_send(struct listeners *listeners, struct str event, struct str present)
{
	for (size_t i = 0; i < listeners->count; i++) {
		struct event_listener *listener = listeners->items[i];
		const bool is_behind = listener->backlog.len > MAX_BACKLOG;
		if (is_behind)
			listener->backlog.len = 0;
		buffer_add_str(&listener->backlog, is_behind ? present : event);
		wake(listener);
	}
}

void listeners_watch(const struct listeners *listeners, struct pollfd *fds)
{
	for (size_t i = 0; i < listeners->count; i++) {
		const struct event_listener *listener = listeners->items[i];
		fds[i] = (struct pollfd){
			.fd = listener->is_suspended ? connection_fd(listener->connection) : -1,
			.events = POLLRDHUP,
		};
	}
}

void listeners_end_gone(struct listeners *listeners, const struct pollfd *fds)
{
	for (size_t i = 0; i < listeners->count; i++)
		if (fds[i].revents)
			end(listeners->items[i]);
}

void listeners_end_all(struct listeners *listeners)
{
	for (size_t i = 0; i < listeners->count; i++)
		end(listeners->items[i]);
}
