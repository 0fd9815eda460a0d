// UTF-8, for bytes that only claim to be.
#pragma once

#include "libcommon/base/buffer.h"

enum {
	UTF8_INVALID = 0x110000, // above every code point
	UTF8_REPLACEMENT = 0xfffd,
};

// Removes the first character of a text that is not empty. A byte that starts no well-formed
// character is removed alone, and gives UTF8_INVALID.
uint32_t utf8_next(struct str *text);

void utf8_add(struct buffer *out, uint32_t code_point);

static inline bool utf8_is_surrogate(uint32_t code_point)
{
	return code_point >= 0xd800 && code_point <= 0xdfff;
}

// C0, DEL and C1: the characters that can drive a terminal.
static inline bool utf8_is_control(uint32_t code_point)
{
	return code_point < ' ' || (code_point >= 0x7f && code_point <= 0x9f);
}

// At most `max_bytes` of the text, cut between two characters.
static inline struct str utf8_cropped(struct str text, size_t max_bytes)
{
	size_t len = MIN(text.len, max_bytes);
	while (len > 0 && len < text.len && ((uint8_t)text.data[len] & 0xc0) == 0x80)
		len--;
	return (struct str){text.data, len};
}
