// A growing array of bytes. All zeros is an empty one; set `len` to 0 to reuse it.
#pragma once

#include <stdarg.h>
#include <stdint.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/str.h"

struct buffer {
	char *data;
	size_t len;
	size_t capacity;
};

void buffer_free(struct buffer *buffer);
DEFINE_AUTO_VALUE(struct buffer, buffer_free)

// Returns room for `extra` more bytes. The caller adds what it used to `len`.
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	RESERVE(buffer->data, buffer->capacity, buffer->len + extra);
	return buffer->data + buffer->len;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t len)
{
	if (len == 0)
		return;
	memcpy(buffer_reserve(buffer, len), bytes, len);
	buffer->len += len;
}

static inline void buffer_add_str(struct buffer *buffer, struct str text)
{
	buffer_add(buffer, text.data, text.len);
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
	*buffer_reserve(buffer, 1) = byte;
	buffer->len++;
}

static inline struct str buffer_str(const struct buffer *buffer)
{
	return (struct str){buffer->data, buffer->len};
}

enum {
	MAX_UINT_DIGITS = 20,
};

// In decimal, with no NUL. Returns how many digits that is.
static inline size_t write_uint(char *text, uint64_t value)
{
	if (value < 1000) {
		const uint32_t small = (uint32_t)value;
		char *end = text;
		*end = (char)('0' + small / 100);
		end += small >= 100;
		*end = (char)('0' + small / 10 % 10);
		end += small >= 10;
		*end = (char)('0' + small % 10);
		return (size_t)(end + 1 - text);
	}
	size_t digits = 3;
	for (uint64_t rest = value; rest >= 1000; rest /= 10)
		digits++;
	for (size_t at = digits; at > 0; value /= 10)
		text[--at] = (char)('0' + value % 10);
	return digits;
}

static inline void buffer_add_uint(struct buffer *buffer, uint64_t value)
{
	char *text = buffer_reserve(buffer, MAX_UINT_DIGITS);
	buffer->len += write_uint(text, value);
}

void buffer_add_int(struct buffer *buffer, int64_t value);

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);

// The contents with a NUL after them, which `len` does not count.
const char *buffer_cstring(struct buffer *buffer);
