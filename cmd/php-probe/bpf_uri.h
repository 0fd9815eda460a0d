// For the kernel's side: the URI that a client asked for. The one that PHP gives its probes is
// where the web server routed the request, which is /index.php for all of a site.
#pragma once

#include "cmd/php-probe/probe_records.h"
#include "libcommon/kernel/bpf/uprobe.h"
#include "libcommon/target/fastcgi_abi.h"

enum {
	// Of the request_rec in mod_php's context, and of the request's first line in that.
	APACHE_REQUEST = 8,
	APACHE_FIRST_LINE = 48,
	MAX_METHOD_LENGTH = 32,
};

struct uri_search {
	__u64 at;
	__u64 found;
};

static long try_list_head(__u64 index, struct uri_search *search)
{
	const __u64 at = search->at + index * sizeof(__u64);
	const __u64 newest = peek_word(at);
	const __u64 block = peek_word(at + sizeof(__u64));
	const __u64 offset = newest - block - BLOCK_HEADER_SIZE;
	const __u64 place = offset / sizeof(struct fastcgi_parameter);
	if (offset % sizeof(struct fastcgi_parameter) != 0 || place >= PARAMETERS_IN_BLOCK ||
	    (__u32)peek_word(block) != place + 1)
		return 0;
	search->found = newest;
	return 1;
}

static long try_parameter(__u64 index, struct uri_search *search)
{
	(void)index;
	struct fastcgi_parameter parameter;
	if (!search->at || !peek(&parameter, sizeof(parameter), search->at))
		return 1;
	search->at = parameter.older;
	char name[sizeof("REQUEST_URI")];
	if (parameter.name_len != sizeof(name) - 1 || !peek(name, sizeof(name), parameter.name) ||
	    bpf_strncmp(name, sizeof(name), "REQUEST_URI") != 0)
		return 0;
	search->found = parameter.value;
	return 1;
}

INLINE __u64 find_fastcgi_uri(__u64 request)
{
	struct uri_search search = {request + LIST_EARLIEST, 0};
	bpf_loop(LIST_CANDIDATES, try_list_head, &search, 0);
	search = (struct uri_search){search.found, 0};
	bpf_loop(MAX_PARAMETERS, try_parameter, &search, 0);
	return search.found;
}

static long try_method_end(__u64 index, struct uri_search *search)
{
	char letter;
	if (!peek(&letter, 1, search->at + index) || !letter)
		return 1;
	if (letter == ' ')
		search->found = search->at + index + 1;
	return letter == ' ';
}

// A rewrite leaves the first line as it came. The protocol follows the URI in it.
INLINE __u64 find_apache_uri(__u64 context)
{
	struct uri_search search = {
		peek_word(peek_word(context + APACHE_REQUEST) + APACHE_FIRST_LINE), 0};
	bpf_loop(MAX_METHOD_LENGTH, try_method_end, &search, 0);
	return search.found;
}

static long end_at_space(__u64 index, char **uri)
{
	if (index >= MAX_TEXT)
		return 1;
	char *letter = *uri + index;
	if (*letter == ' ')
		*letter = '\0';
	return !*letter;
}

// Whether the event's URI is the one in its thread's row. That is empty for a request that started
// before we came.
INLINE bool has_noted_uri(const struct hit *hit)
{
	const struct probe_site *site = hit->site;
	return site->probe <= PROBE_REQUEST_SHUTDOWN && site->sapi_globals_distance &&
	       (site->sapi == SAPI_CGI || site->sapi == SAPI_FPM || site->sapi == SAPI_APACHE);
}

INLINE void note_uri(struct user_registers *registers, const struct hit *hit, char *into)
{
	const struct probe_site *site = hit->site;
	// The server's context is the first of the SAPI's globals.
	const __u64 context = peek_word(registers->words[INSTRUCTION_POINTER] +
	                                (__u64)site->sapi_globals_distance);
	const bool is_apache = site->sapi == SAPI_APACHE;
	const __u64 uri = is_apache ? find_apache_uri(context) : find_fastcgi_uri(context);
	if (peek_text(into, uri ? uri : argument(registers, &site->arguments[REQUEST_URI])) <= 0)
		into[0] = '\0';
	if (is_apache && uri)
		bpf_loop(MAX_TEXT, end_at_space, &into, 0);
}
