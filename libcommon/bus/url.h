// The URL that heap-serve prints. The parsers are pure, and take any bytes.
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#include "libcommon/base/error.h"
#include "libcommon/base/str.h"

// HOST, HOST:PORT or [IPV6]:PORT
struct authority {
	char host[256]; // without brackets
	uint16_t port;  // 80 if none is given
	char text[264]; // as it was written
};

bool authority_parse(struct str text, struct authority *authority);

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

// The only name that it knows is localhost: a resolver may block, and crashes a static program.
bool authority_address(const struct authority *authority, union socket_address *address);

struct bus_url {
	struct authority authority;
	union socket_address address;
	char token[129];
};

// The error does not quote the URL.
bool bus_url_parse(struct str text, struct bus_url *url, struct error *err);
