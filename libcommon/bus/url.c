#include "libcommon/bus/url.h"

#include <arpa/inet.h>

#include "libcommon/base/scan.h"

enum {
	HTTP_PORT = 80,
};

#define ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool copy_word(char *to, size_t size, struct str word, const char *allowed)
{
	if (word.len == 0 || word.len >= size)
		return false;
	memcpy(to, word.data, word.len);
	to[word.len] = '\0';
	return strspn(to, allowed) == word.len;
}

bool authority_parse(struct str text, struct authority *authority)
{
	if (!copy_word(authority->text, sizeof(authority->text), text, ALPHANUMERIC ".-_:[]"))
		return false;
	const bool is_bracketed = scan_prefix(&text, STR("["));
	const struct str host = {text.data, scan_find(text, is_bracketed ? STR("]") : STR(":"))};
	text = scan_skip(text, host.len);
	if (is_bracketed && !scan_prefix(&text, STR("]")))
		return false;

	uint64_t port = HTTP_PORT;
	if (text.len > 0 && !(scan_prefix(&text, STR(":")) && scan_whole_number(text, &port)))
		return false;
	authority->port = (uint16_t)port;
	return port <= UINT16_MAX &&
	       copy_word(authority->host, sizeof(authority->host), host,
	                 is_bracketed ? "0123456789abcdefABCDEF:." : ALPHANUMERIC ".-_");
}

bool authority_address(const struct authority *authority, union socket_address *address)
{
	const char *host = strcasecmp(authority->host, "localhost") ? authority->host : "127.0.0.1";
	const uint16_t port = htons(authority->port);
	address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
	if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1)
		return true;
	address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
	return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

bool bus_url_parse(struct str text, struct bus_url *url, struct error *err)
{
	struct str query = scan_field(&text, STR("#"));
	struct str place = scan_field(&query, STR("?"));
	if (!scan_prefix(&place, STR("http://")) ||
	    !authority_parse(scan_field(&place, STR("/")), &url->authority))
		return error_set(err, "the bus's URL is not like http://127.0.0.1:PORT/?token=HEX. "
		                      "Give the one that heap-serve printed");
	if (!authority_address(&url->authority, &url->address))
		return error_set(err, "the bus's URL names a host, and names are not looked up. "
		                      "Give its address, or localhost");
	while (query.len > 0) {
		struct str value = scan_field(&query, STR("&"));
		if (scan_prefix(&value, STR("token=")) &&
		    copy_word(url->token, sizeof(url->token), value, ALPHANUMERIC))
			return true;
	}
	return error_set(err, "the bus's URL has no token. Give all that heap-serve printed");
}
