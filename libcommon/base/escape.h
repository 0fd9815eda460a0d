// Spelling out what would break a line or drive a terminal, so that it is neither lost nor taken
// for something else: \n, \r, \t, \x1b, \u009b, and \xff for a byte that is not UTF-8.
// Nothing here depends on the locale.
#pragma once

#include "libcommon/base/utf8.h"

struct escape {
	char text[sizeof("\\u{10ffff}")];
};

// Control characters, line separators, marks that reverse the direction of text, and UTF8_INVALID.
static inline bool escape_is_needed(uint32_t code_point)
{
	return utf8_is_control(code_point) || code_point == UTF8_INVALID ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

// For what utf8_next() made of a text that started with `first_byte`.
struct escape escape_of(uint32_t code_point, char first_byte);

// Adds the text with those escapes. A backslash stays one, so this is for reading, and doing it
// twice changes nothing.
void escape_add(struct buffer *out, struct str text);

// Also doubles each backslash, so that escape_add_undone() gives the same bytes back.
void escape_add_reversibly(struct buffer *out, struct str text);

// A backslash that starts no escape stays.
void escape_add_undone(struct buffer *out, struct str text);
