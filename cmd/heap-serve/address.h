// IP addresses, and the socket that listens on one.
#pragma once

#include "libcommon/bus/url.h"

bool address_is_loopback(const union socket_address *address);

// Whatever their ports. An IPv4 address is the same as its form in IPv6.
bool address_is_same_host(const union socket_address *a, const union socket_address *b);

// 127.0.0.1:8080 or [::1]:8080
struct address_text {
	char text[INET6_ADDRSTRLEN + 8];
};

struct address_text address_text(const union socket_address *address);

// Where a client on this machine finds what listens on `address`, which may be a wildcard.
union socket_address address_to_visit(union socket_address address);

// Returns the socket or -1, and fills in the port if that was 0.
int address_listen(union socket_address *address, struct error *err);
