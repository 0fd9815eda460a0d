#include "libcommon/target/rules/offset_search.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/target/rules/table.h"

enum {
	CURL_WORDS = 1024,
	STATEMENT_WORDS = 40,
	TEXT_START = 320,
	PAGE_SIZE = 4096,
	// In libcurl's struct urlpieces, after the scheme.
	PIECE_HOST = 1,
	PIECE_PORT = 2,
	PIECE_PATH = 6,
	WORDS_AFTER_PIECES = 32,
};

// A word of a struct, and the start of the C string that it may point to.
struct member {
	remote_addr word;
	char text[TEXT_START + 1];
};

// The caller frees them. Those past the end of what is mapped are zeros.
static struct member *read_members(struct space *space, remote_addr addr, size_t count)
{
	AUTO(free) remote_addr *words = xcalloc(count, sizeof(*words));
	AUTO(free) struct span *spans = xcalloc(count, sizeof(*spans));
	struct member *members = xcalloc(count, sizeof(*members));
	space_read_spans(space, &(struct span){addr, words, count * sizeof(*words), 0}, 1);
	size_t span_count = 0;
	for (size_t i = 0; i < count; i++) {
		members[i].word = words[i];
		if (words[i] > 16 * (remote_addr)PAGE_SIZE && words[i] >> 48 == 0)
			spans[span_count++] =
				(struct span){words[i], members[i].text, TEXT_START, 0};
	}
	if (span_count > 0)
		space_read_spans(space, spans, span_count);
	return members;
}

static bool is_url_pieces(const struct member *scheme)
{
	static const char *const schemes[] = {"http", "https", "ftp", "ftps", "sftp", "ws", "wss"};
	uint64_t port;
	return FIND_NAMED(schemes, str_from(scheme->text)) && scheme[PIECE_HOST].text[0] &&
	       scan_whole_number(str_from(scheme[PIECE_PORT].text), &port) &&
	       scheme[PIECE_PATH].text[0] == '/';
}

static bool is_url_of(struct str url, const struct member *pieces)
{
	url = scan_field(&url, STR("?"));
	url = scan_field(&url, STR("#"));
	scan_field(&url, STR("://"));
	const struct str path = scan_skip(url, scan_find(url, STR("/")));
	struct str host = str_after_last((struct str){url.data, url.len - path.len}, '@');
	return scan_prefix(&host, str_from(pieces[PIECE_HOST].text)) &&
	       (host.len == 0 || host.data[0] == ':') &&
	       str_equal(path.len > 0 ? path : STR("/"), str_from(pieces[PIECE_PATH].text));
}

static bool is_url(const struct member *member)
{
	return scan_contains(str_from(member->text), STR("://"));
}

// The handle has the pieces of the URL that it is working on, but only from when it connects. The
// option is right at all times. It is the first of two texts of that URL; after a redirect there is
// only one. The referrer's option comes just before it, and may be the same URL.
static uint16_t find_curl_url(struct space *space, remote_addr handle)
{
	AUTO(free) struct member *members = read_members(space, handle, CURL_WORDS);
	const struct member *const last = members + CURL_WORDS - 1;
	const struct member *pieces = members;
	while (pieces + PIECE_PATH < last && !is_url_pieces(pieces))
		pieces++;
	if (pieces + PIECE_PATH == last)
		return RULE_OFFSET_UNKNOWN;
	const struct member *option = NULL;
	remote_addr referrer = 0;
	for (const struct member *at = members; at < MIN(pieces + WORDS_AFTER_PIECES, last); at++) {
		if (!is_url(at) || at->word == referrer || !is_url_of(str_from(at->text), pieces))
			continue;
		if (option)
			return (uint16_t)((size_t)(option - members) * sizeof(remote_addr));
		if (at > pieces)
			break;
		if (is_url(at + 1))
			referrer = at->word;
		else
			option = at;
	}
	return RULE_OFFSET_UNKNOWN;
}

static bool is_sql(const char *text)
{
	static const char *const verbs[] = {"select",  "insert", "update", "delete",
	                                    "replace", "with",   "pragma", "create"};
	text += strspn(text, " \t\r\n");
	const struct str word = {text, strcspn(text, " \t\r\n")};
	for (size_t i = 0; i < ARRAY_LENGTH(verbs); i++)
		if (str_equal_but_for_case(word, str_from(verbs[i])) && text[word.len])
			return true;
	return false;
}

static uint16_t find_sqlite_sql(struct space *space, remote_addr statement)
{
	AUTO(free) struct member *members = read_members(space, statement, STATEMENT_WORDS);
	uint16_t found = RULE_OFFSET_UNKNOWN;
	for (size_t i = 0; i < STATEMENT_WORDS; i++) {
		if (!is_sql(members[i].text))
			continue;
		if (found != RULE_OFFSET_UNKNOWN)
			return RULE_OFFSET_UNKNOWN;
		found = (uint16_t)(i * sizeof(remote_addr));
	}
	return found;
}

uint16_t offset_search(struct space *space, uint8_t slot, remote_addr base)
{
	return slot == OFFSET_CURL_URL ? find_curl_url(space, base) : find_sqlite_sql(space, base);
}

uint16_t offset_search_words(uint8_t slot)
{
	return slot == OFFSET_CURL_URL ? CURL_WORDS : STATEMENT_WORDS;
}
