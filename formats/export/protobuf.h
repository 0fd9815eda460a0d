// Writing the two kinds of Protocol Buffers field that pprof uses.
#pragma once

#include "libcommon/base/byte_reader.h"

enum protobuf_wire_type {
	PROTOBUF_VARINT = 0,
	PROTOBUF_BYTES = 2,
};

static inline void protobuf_add_tag(struct buffer *out, uint32_t field,
                                    enum protobuf_wire_type type)
{
	buffer_add_varint(out, field << 3 | type);
}

static inline void protobuf_add_number(struct buffer *out, uint32_t field, uint64_t value)
{
	protobuf_add_tag(out, field, PROTOBUF_VARINT);
	buffer_add_varint(out, value);
}

// A string, a message or packed numbers.
static inline void protobuf_add_bytes(struct buffer *out, uint32_t field, struct str bytes)
{
	protobuf_add_tag(out, field, PROTOBUF_BYTES);
	buffer_add_varint(out, bytes.len);
	buffer_add_str(out, bytes);
}

// Adds what was gathered in `message`, and empties that.
static inline void protobuf_move(struct buffer *out, uint32_t field, struct buffer *message)
{
	protobuf_add_bytes(out, field, buffer_str(message));
	message->len = 0;
}
