// Bounds-checked reading of binary data, and varints (unsigned LEB128).
//
// A read that fails returns zero or nothing, and so does every read after it. A parser can
// therefore take all of a record's fields and look at `fault` once.
#pragma once

#include "libcommon/base/buffer.h"

enum {
	VARINT_MAX_SIZE = 10,
};

enum byte_fault {
	BYTES_OK,
	BYTES_TOO_FEW,
	BYTES_BAD_VARINT, // longer than VARINT_MAX_SIZE, or above INT64_MAX
};

struct byte_reader {
	struct str rest;
	enum byte_fault fault; // the first
};

static inline void bytes_fail(struct byte_reader *reader, enum byte_fault fault)
{
	if (reader->fault == BYTES_OK)
		reader->fault = fault;
	reader->rest.len = 0;
}

static inline struct str bytes_take(struct byte_reader *reader, uint64_t count)
{
	if (count > reader->rest.len) {
		bytes_fail(reader, BYTES_TOO_FEW);
		return STR("");
	}
	const struct str taken = {reader->rest.data, count};
	reader->rest = (struct str){reader->rest.data + count, reader->rest.len - count};
	return taken;
}

// A little-endian number of up to 8 bytes.
static inline uint64_t bytes_fixed(struct byte_reader *reader, size_t size)
{
	const struct str bytes = bytes_take(reader, size);
	uint64_t value = 0;
	for (size_t i = 0; i < bytes.len; i++)
		value |= (uint64_t)(uint8_t)bytes.data[i] << (8 * i);
	return value;
}

static inline uint64_t bytes_long_varint(struct byte_reader *reader)
{
	uint64_t value = 0;
	for (size_t i = 0; i < reader->rest.len; i++) {
		const uint8_t byte = (uint8_t)reader->rest.data[i];
		if (i == VARINT_MAX_SIZE - 1 && byte != 0) {
			bytes_fail(reader, BYTES_BAD_VARINT);
			return 0;
		}
		value |= (uint64_t)(byte & 0x7f) << (7 * i);
		if (byte < 0x80) {
			bytes_take(reader, i + 1);
			return value;
		}
	}
	bytes_fail(reader, BYTES_TOO_FEW);
	return 0;
}

__attribute__((always_inline)) static inline uint64_t bytes_varint(struct byte_reader *reader)
{
	const uint8_t *bytes = (const uint8_t *)reader->rest.data;
	if (reader->rest.len < 3 || (bytes[0] & bytes[1] & bytes[2]) >= 0x80) {
		// Through a copy, so that the caller's reader can stay in registers.
		struct byte_reader copy = *reader;
		const uint64_t value = bytes_long_varint(&copy);
		*reader = copy;
		return value;
	}

	// Ids of one, two and three bytes come in no order, so a branch on the size would
	// mispredict.
	const uint64_t has_second = bytes[0] >> 7;
	const uint64_t has_third = (uint64_t)(bytes[0] & bytes[1]) >> 7;
	const size_t size = 1 + has_second + has_third;
	reader->rest = (struct str){reader->rest.data + size, reader->rest.len - size};
	return (bytes[0] & 0x7fU) | has_second * (bytes[1] & 0x7fU) << 7 |
	       has_third * bytes[2] << 14;
}

// How many varints end in the bytes.
static inline size_t count_varints(struct str bytes)
{
	const uint64_t low_bits = UINT64_MAX / 0xff;
	size_t count = 0;
	size_t i = 0;
	for (uint64_t word; i + sizeof(word) <= bytes.len; i += sizeof(word)) {
		memcpy(&word, bytes.data + i, sizeof(word));
		count += (~word >> 7 & low_bits) * low_bits >> 56; // the product adds up the bytes
	}
	for (; i < bytes.len; i++)
		count += (uint8_t)bytes.data[i] < 0x80;
	return count;
}

// A varint length, then that many bytes.
static inline struct str bytes_counted(struct byte_reader *reader)
{
	return bytes_take(reader, bytes_varint(reader));
}

static inline void buffer_add_fixed(struct buffer *buffer, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_add_char(buffer, (char)(value >> (8 * i)));
}

static inline void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
	char *bytes = buffer_reserve(buffer, VARINT_MAX_SIZE);
	size_t size = 0;
	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (char)(value | 0x80);
	bytes[size++] = (char)value;
	buffer->len += size;
}

static inline void buffer_add_counted(struct buffer *buffer, struct str bytes)
{
	buffer_add_varint(buffer, bytes.len);
	buffer_add_str(buffer, bytes);
}
