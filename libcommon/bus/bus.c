#include "libcommon/bus/bus.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/thread.h"
#include "libcommon/bus/http.h"

enum {
	READ_SIZE = 16384,
};

struct bus {
	struct bus_url url;
	uint32_t node_count;
	char source[BUS_SOURCE_SIZE];

	bool listens;
	int events_fd;
	struct buffer received;

	// A thread sends the selection, and skips those that were replaced meanwhile.
	bool has_sender;
	pthread_t sender;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	node_id selection;
	bool is_leaving;
};

const char *bus_choose_url(const char *option)
{
	const char *url = option ? option : getenv(BUS_URL_VARIABLE);
	return url && *url ? url : NULL;
}

static int64_t deadline(void)
{
	return monotonic_ns() + BUS_PATIENCE_MS * NS_PER_MS;
}

static bool blame_bus(const struct bus *bus, struct error *err)
{
	return error_prefix(err, "the bus at %s", bus->url.authority.text);
}

// Every route of the bus answers with its state.
static bool exchange(const struct bus *bus, const struct http_request *request,
                     struct bus_state *state, struct error *err)
{
	AUTO(buffer_free) struct buffer reply = {0};
	if (http_fetch(&bus->url, request, &reply, err) &&
	    (bus_parse_state(buffer_str(&reply), bus->node_count, state) ||
	     error_set(err, "it does not answer as heap-serve does")))
		return true;
	return blame_bus(bus, err);
}

static bool post(const struct bus *bus, const char *path, const char *member,
                 struct bus_state *state, struct error *err)
{
	AUTO(buffer_free) struct buffer body = {0};
	buffer_printf(&body, "{%s,\"source\":\"%s\"}", member, bus->source);
	return exchange(bus, &(struct http_request){path, buffer_cstring(&body), deadline()}, state,
	                err);
}

static bool post_node(const struct bus *bus, const char *path, node_id node,
                      struct bus_state *state, struct error *err)
{
	char member[32] = "\"node_id\":null";
	if (node != NODE_NONE)
		snprintf(member, sizeof(member), "\"node_id\":%" PRIu32, node);
	return post(bus, path, member, state, err);
}

static bool check_heap(const struct bus *bus, const struct graph *graph, struct error *err)
{
	const struct http_request request = {"/api/query/hello", NULL, deadline()};
	AUTO(buffer_free) struct buffer reply = {0};
	struct bus_fingerprint theirs;
	if (!http_fetch(&bus->url, &request, &reply, err))
		return false;
	if (!bus_parse_hello(buffer_str(&reply), &theirs))
		return error_set(err, "it does not answer as heap-serve does");
	return strcmp(theirs.text, bus_fingerprint(graph).text) == 0 ||
	       error_set(err, "it serves another heap. Open the same .rmem on both sides");
}

static bool listen_to_events(struct bus *bus, int64_t deadline_ns, struct error *err)
{
	if (!bus->listens || bus->events_fd >= 0)
		return true;
	const struct http_request request = {"/api/events?terminal=1", NULL, deadline_ns};
	bus->events_fd = http_open(&bus->url, &request, err);
	return bus->events_fd >= 0;
}

struct bus *bus_join(const struct bus_options *opts, const struct graph *graph, struct error *err)
{
	struct bus *bus = xcalloc(1, sizeof(*bus));
	*bus = (struct bus){
		.node_count = graph->node_count,
		.listens = opts->listens,
		.events_fd = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.selection = NODE_NONE,
	};
	snprintf(bus->source, sizeof(bus->source), "%.40s:%08" PRIx32, opts->name,
	         (uint32_t)hash_pair((uint64_t)getpid(), (uint64_t)monotonic_ns()));
	if (bus_url_parse(str_from(opts->url), &bus->url, err)) {
		if (check_heap(bus, graph, err) && listen_to_events(bus, deadline(), err))
			return bus;
		blame_bus(bus, err);
	}
	bus_leave(bus);
	return NULL;
}

static void stop_listening(struct bus *bus)
{
	if (bus->events_fd >= 0)
		close(bus->events_fd);
	bus->events_fd = -1;
	buffer_free(&bus->received);
	bus->received = (struct buffer){0};
}

void bus_leave(struct bus *bus)
{
	if (bus->has_sender) {
		pthread_mutex_lock(&bus->lock);
		bus->is_leaving = true;
		pthread_cond_signal(&bus->changed);
		pthread_mutex_unlock(&bus->lock);
		pthread_join(bus->sender, NULL);
	}
	stop_listening(bus);
	free(bus);
}

int bus_fd(const struct bus *bus)
{
	return bus->events_fd;
}

static bool take_received(struct bus *bus, struct bus_event *event)
{
	struct str rest = buffer_str(&bus->received);
	bool is_found = false;
	while (!is_found && scan_contains(rest, STR("\n\n")))
		is_found =
			bus_parse_event(scan_field(&rest, STR("\n\n")), bus->node_count, event) &&
			strcmp(event->source, bus->source) != 0;
	if (rest.len > 0)
		memmove(bus->received.data, rest.data, rest.len);
	bus->received.len = rest.len;
	return is_found;
}

bool bus_next(struct bus *bus, struct bus_event *event)
{
	if (bus->events_fd < 0)
		return false;
	if (take_received(bus, event))
		return true;
	const ssize_t got =
		recv(bus->events_fd, buffer_reserve(&bus->received, READ_SIZE), READ_SIZE, 0);
	if (got < 0 && errno == EAGAIN)
		return false;
	if (got <= 0 || bus->received.len > HTTP_MAX_REPLY) {
		stop_listening(bus);
		*event = (struct bus_event){.kind = BUS_LOST, .node = NODE_NONE};
		return true;
	}
	bus->received.len += (size_t)got;
	return take_received(bus, event);
}

bool bus_focus(struct bus *bus, node_id node, struct bus_state *state, struct error *err)
{
	const int64_t deadline_ns = deadline();
	return post_node(bus, "/api/navigate", node, state, err) &&
	       (listen_to_events(bus, deadline_ns, err) || blame_bus(bus, err));
}

bool bus_highlight(struct bus *bus, const struct bus_nodes *nodes, struct bus_state *state,
                   struct error *err)
{
	AUTO(buffer_free) struct buffer member = {0};
	buffer_add_str(&member, STR("\"node_ids\":["));
	for (size_t i = 0; i < nodes->count; i++)
		buffer_printf(&member, "%s%" PRIu32, i ? "," : "", nodes->items[i]);
	buffer_add_char(&member, ']');
	return post(bus, "/api/highlight_set", buffer_cstring(&member), state, err);
}

bool bus_show_view(struct bus *bus, enum bus_view view, struct bus_state *state, struct error *err)
{
	char member[48];
	snprintf(member, sizeof(member), "\"view\":\"%s\"", bus_view_names[view]);
	return post(bus, "/api/show_view", member, state, err);
}

static void *send_selections(void *argument)
{
	struct bus *bus = argument;
	pthread_mutex_lock(&bus->lock);
	for (node_id sent = NODE_NONE; !bus->is_leaving;) {
		if (bus->selection == sent) {
			pthread_cond_wait(&bus->changed, &bus->lock);
			continue;
		}
		sent = bus->selection;
		pthread_mutex_unlock(&bus->lock);
		struct error ignored; // a server that has gone shows as BUS_LOST
		post_node(bus, "/api/select", sent, &(struct bus_state){0}, &ignored);
		pthread_mutex_lock(&bus->lock);
	}
	pthread_mutex_unlock(&bus->lock);
	return NULL;
}

void bus_select(struct bus *bus, node_id node)
{
	pthread_mutex_lock(&bus->lock);
	bus->selection = node;
	pthread_cond_signal(&bus->changed);
	pthread_mutex_unlock(&bus->lock);
	struct error ignored;
	if (!bus->has_sender)
		bus->has_sender = thread_start(&bus->sender, send_selections, bus, &ignored);
}

bool bus_get_state(struct bus *bus, struct bus_state *state, struct error *err)
{
	return exchange(bus, &(struct http_request){"/api/focus", NULL, deadline()}, state, err);
}
