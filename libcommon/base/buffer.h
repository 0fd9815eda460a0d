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

// In decimal.
static inline void buffer_add_uint(struct buffer *buffer, uint64_t value)
{
	size_t digits = 1U + (value >= 10) + (value >= 100);
	for (uint64_t rest = value; rest >= 1000; rest /= 10)
		digits++;

	char *text = buffer_reserve(buffer, digits);
	buffer->len += digits;
	for (; digits > 0; value /= 10)
		text[--digits] = (char)('0' + value % 10);
}

void buffer_add_int(struct buffer *buffer, int64_t value);

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);

// The contents with a NUL after them, which `len` does not count.
const char *buffer_cstring(struct buffer *buffer);
