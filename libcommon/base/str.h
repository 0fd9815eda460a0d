// A run of bytes that someone else owns. It may hold any byte and has no terminator.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct str {
	const char *data; // may be NULL when len is 0
	size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})

static inline struct str str_from(const char *text)
{
	return (struct str){text, strlen(text)};
}

static inline bool str_equal(struct str a, struct str b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline char ascii_lower(char byte)
{
	return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

static inline bool str_equal_but_for_case(struct str a, struct str b)
{
	size_t same = 0;
	while (a.len == b.len && same < a.len &&
	       ascii_lower(a.data[same]) == ascii_lower(b.data[same]))
		same++;
	return a.len == b.len && same == a.len;
}

// In the order of bytes, as for qsort().
static inline int str_compare(struct str a, struct str b)
{
	const size_t shared = a.len < b.len ? a.len : b.len;
	const int order = shared ? memcmp(a.data, b.data, shared) : 0;
	return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool str_starts_with(struct str text, struct str prefix)
{
	return text.len >= prefix.len && str_equal((struct str){text.data, prefix.len}, prefix);
}

static inline bool str_ends_with(struct str text, struct str suffix)
{
	return text.len >= suffix.len &&
	       (suffix.len == 0 ||
	        memcmp(text.data + text.len - suffix.len, suffix.data, suffix.len) == 0);
}

// What follows the last `separator`; all of the text if it has none.
static inline struct str str_after_last(struct str text, char separator)
{
	const char *found = text.len ? memrchr(text.data, separator, text.len) : NULL;
	if (!found)
		return text;
	return (struct str){found + 1, text.len - (size_t)(found + 1 - text.data)};
}
