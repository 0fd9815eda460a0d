// As much of an HTTP client as the bus needs. It speaks HTTP/1.0, so a reply has no chunks and
// ends with its connection.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/bus/url.h"

enum {
	HTTP_MAX_REPLY = 1 << 20,
};

struct http_request {
	const char *path;
	const char *body; // JSON to POST, or NULL to GET
	int64_t deadline_ns;
};

// Gives the body of a reply whose status is 200. Any other is an error.
bool http_fetch(const struct bus_url *url, const struct http_request *request, struct buffer *body,
                struct error *err);

// Returns a non-blocking socket from which all of the body is still to be read, or -1.
int http_open(const struct bus_url *url, const struct http_request *request, struct error *err);
