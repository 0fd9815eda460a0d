#include "cmd/heap-serve/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
	IPV4_OFFSET = 12, // in its IPv6 form
};

static struct in6_addr as_ipv6(const union socket_address *address)
{
	if (address->any.sa_family == AF_INET6)
		return address->v6.sin6_addr;
	struct in6_addr mapped = {.s6_addr = {[IPV4_OFFSET - 2] = 0xff, 0xff}};
	memcpy(&mapped.s6_addr[IPV4_OFFSET], &address->v4.sin_addr, sizeof(struct in_addr));
	return mapped;
}

bool address_is_loopback(const union socket_address *address)
{
	const struct in6_addr host = as_ipv6(address);
	return IN6_IS_ADDR_LOOPBACK(&host) ||
	       (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[IPV4_OFFSET] == IN_LOOPBACKNET);
}

bool address_is_same_host(const union socket_address *a, const union socket_address *b)
{
	const struct in6_addr first = as_ipv6(a), second = as_ipv6(b);
	return IN6_ARE_ADDR_EQUAL(&first, &second);
}

struct address_text address_text(const union socket_address *address)
{
	struct address_text result;
	char host[INET6_ADDRSTRLEN];
	if (address->any.sa_family == AF_INET6)
		snprintf(result.text, sizeof(result.text), "[%s]:%d",
		         inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
		         ntohs(address->v6.sin6_port));
	else
		snprintf(result.text, sizeof(result.text), "%s:%d",
		         inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
		         ntohs(address->v4.sin_port));
	return result;
}

union socket_address address_to_visit(union socket_address address)
{
	if (address.any.sa_family == AF_INET && address.v4.sin_addr.s_addr == INADDR_ANY)
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr))
		address.v6.sin6_addr = in6addr_loopback;
	return address;
}

static bool turn_on(int fd, int option)
{
	return setsockopt(fd, SOL_SOCKET, option, &(int){1}, sizeof(int)) == 0;
}

int address_listen(union socket_address *address, struct error *err)
{
	const int fd =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*address);
	// Connections inherit SO_KEEPALIVE, which ends the event stream of a machine that is gone.
	if (fd >= 0 && turn_on(fd, SO_REUSEADDR) && turn_on(fd, SO_KEEPALIVE) &&
	    bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
	    getsockname(fd, &address->any, &size) == 0)
		return fd;
	error_from_errno(err, "cannot listen on %s", address_text(address).text);
	if (err->code == EADDRINUSE || err->code == EACCES)
		error_append(err, ". Without --port, a free one is chosen");
	else
		error_append(err, ". --host needs an address of this machine");
	if (fd >= 0)
		close(fd);
	return -1;
}
