#include "cmd/heap-serve/guard.h"

#include <stdio.h>
#include <sys/random.h>

#include "cmd/heap-serve/address.h"
#include "cmd/heap-serve/connections.h"
#include "libcommon/base/scan.h"

// The headers that must not say two things.
struct origins {
	struct str host;
	struct str origin;
	unsigned host_count;
	unsigned origin_count;
};

bool guard_draw_token(struct guard *guard, struct error *err)
{
	uint8_t bytes[TOKEN_BYTES];
	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return error_from_errno(err, "cannot draw a random token");
	for (size_t i = 0; i < TOKEN_BYTES; i++)
		snprintf(&guard->token[2 * i], 3, "%02x", bytes[i]);
	return true;
}

static enum MHD_Result note_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
	(void)kind;
	struct origins *origins = context;
	if (strcasecmp(name, MHD_HTTP_HEADER_HOST) == 0) {
		origins->host = str_from(value ? value : "");
		origins->host_count++;
	} else if (strcasecmp(name, MHD_HTTP_HEADER_ORIGIN) == 0) {
		origins->origin = str_from(value ? value : "");
		origins->origin_count++;
	}
	return MHD_YES;
}

// A site can point its own name at this machine. The port is not looked at: tunnels change it.
static bool is_our_host(const struct guard *guard, struct MHD_Connection *connection,
                        struct str host)
{
	struct authority authority;
	if (!authority_parse(host, &authority))
		return false;
	for (size_t i = 0; i < guard->allowed_host_count; i++)
		if (strcasecmp(authority.host, guard->allowed_hosts[i].host) == 0)
			return true;
	union socket_address named, reached = {0};
	socklen_t size = sizeof(reached);
	return authority_address(&authority, &named) &&
	       (address_is_loopback(&named) ||
	        (getsockname(connection_fd(connection), &reached.any, &size) == 0 &&
	         address_is_same_host(&named, &reached)));
}

static bool is_same_origin(struct str origin, struct str host)
{
	return (scan_prefix(&origin, STR("http://")) || scan_prefix(&origin, STR("https://"))) &&
	       origin.len == host.len && strncasecmp(origin.data, host.data, host.len) == 0;
}

// Takes the same time wherever they differ.
static bool is_token(const struct guard *guard, struct str text)
{
	if (text.len != sizeof(guard->token) - 1)
		return false;
	volatile int difference = 0;
	for (size_t i = 0; i < text.len; i++)
		difference |= text.data[i] ^ guard->token[i];
	return difference == 0;
}

static bool has_token(const struct guard *guard, struct MHD_Connection *connection)
{
	const struct str scheme = STR("Bearer ");
	const struct str header =
		connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
	return is_token(guard, connection_value(connection, MHD_GET_ARGUMENT_KIND, "token")) ||
	       (header.len > scheme.len && strncasecmp(header.data, scheme.data, scheme.len) == 0 &&
	        is_token(guard, scan_skip(header, scheme.len)));
}

bool guard_admits(const struct guard *guard, struct MHD_Connection *connection, struct error *err)
{
	struct origins origins = {0};
	MHD_get_connection_values(connection, MHD_HEADER_KIND, note_header, &origins);
	if (origins.host_count != 1 || !is_our_host(guard, connection, origins.host))
		return error_set_code(err, MHD_HTTP_FORBIDDEN,
		                      "the Host header does not name this server. Use the URL that "
		                      "heap-serve printed, or start it with --allow-host");
	if (origins.origin_count > 1 ||
	    (origins.origin_count == 1 && !is_same_origin(origins.origin, origins.host)))
		return error_set_code(err, MHD_HTTP_FORBIDDEN,
		                      "the Origin header names another site, which may not ask");
	return has_token(guard, connection) ||
	       error_set_code(err, MHD_HTTP_UNAUTHORIZED,
	                      "the token is missing or wrong. Use the whole URL that heap-serve "
	                      "printed; it changes with every start");
}
