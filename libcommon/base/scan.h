// Taking a `struct str` apart, for parsers. Nothing here reads outside the text it is given.
#pragma once

#include <stdint.h>

#include "libcommon/base/str.h"

static inline bool scan_is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

// The value of a hexadecimal digit, or -1.
static inline int scan_hex_digit(char byte)
{
	const int lower = byte | 0x20;
	if (scan_is_digit(byte))
		return byte - '0';
	return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

// Whether the text is hexadecimal digits and nothing else, and fits in 64 bits.
static inline bool scan_whole_hex(struct str text, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < text.len; i++) {
		const int digit = scan_hex_digit(text.data[i]);
		if (digit < 0 || *value >> 60)
			return false;
		*value = *value << 4 | (uint64_t)digit;
	}
	return text.len > 0;
}

// What follows the first `count` bytes, which the text must have.
static inline struct str scan_skip(struct str text, size_t count)
{
	return count ? (struct str){text.data + count, text.len - count} : text;
}

// The offset of the first `needle`, or the text's length if it has none.
static inline size_t scan_find(struct str text, struct str needle)
{
	const char *found = text.len ? memmem(text.data, text.len, needle.data, needle.len) : NULL;
	return found ? (size_t)(found - text.data) : text.len;
}

static inline bool scan_contains(struct str text, struct str needle)
{
	return scan_find(text, needle) < text.len;
}

// Removes `prefix` from the text if it is there.
static inline bool scan_prefix(struct str *text, struct str prefix)
{
	if (!str_starts_with(*text, prefix))
		return false;
	*text = scan_skip(*text, prefix.len);
	return true;
}

// Returns what is before the first `separator`, or everything, and leaves what is after it.
static inline struct str scan_field(struct str *text, struct str separator)
{
	const struct str field = {text->data, scan_find(*text, separator)};
	*text = scan_skip(*text, field.len < text->len ? field.len + separator.len : field.len);
	return field;
}

// Splits around the last `separator`. Without one, changes nothing and returns false.
static inline bool scan_split_last(struct str text, struct str separator, struct str *before,
                                   struct str *after)
{
	for (struct str head = text; head.len >= separator.len; head.len--) {
		if (str_ends_with(head, separator)) {
			*before = (struct str){text.data, head.len - separator.len};
			*after = scan_skip(text, head.len);
			return true;
		}
	}
	return false;
}

// Removes leading spaces and tabs.
static inline void scan_blanks(struct str *text)
{
	while (text->len > 0 && (text->data[0] == ' ' || text->data[0] == '\t'))
		*text = scan_skip(*text, 1);
}

// Removes a leading decimal number. Fails, changing nothing, unless it is from 0 to INT64_MAX.
static inline bool scan_number(struct str *text, uint64_t *number)
{
	int64_t value = 0;
	size_t digits = 0;
	for (; digits < text->len && scan_is_digit(text->data[digits]); digits++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, text->data[digits] - '0', &value))
			return false;
	if (digits == 0)
		return false;
	*number = (uint64_t)value;
	*text = scan_skip(*text, digits);
	return true;
}

// Whether the text is such a number and nothing else.
static inline bool scan_whole_number(struct str text, uint64_t *number)
{
	return scan_number(&text, number) && text.len == 0;
}
