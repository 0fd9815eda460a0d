// The framing of the .rbt format, which its reader and writer share: see rbt(5).
#pragma once

#include "libcommon/base/byte_reader.h"
#include "libcommon/trace/sample.h"

#define RBT_MAGIC STR("RELI")

// Our own metadata keys.
#define RBT_KEY_CLOCK STR("clock")
#define RBT_KEY_ORIGIN STR("time_origin_us")

// Starts the fields that we add after those of an event, where other readers do not look.
#define RBT_EXTENSION_TAG STR("PS")

enum {
	RBT_VERSION = 1,
	RBT_HEADER_SIZE = 16,
	RBT_MAX_PAYLOAD = 16 << 20,

	RBT_HEADER_TIMED = 1,
	RBT_FRAME_NATIVE = 1,
	RBT_FRAME_OPCODE = 2,

	// What the extension of a frame says about its line.
	RBT_LINE_IS_UNKNOWN = 1,
};

// The extension of a stack is the state and the call of its samples, which so cost nothing for each
// of them.
_Static_assert(STATE_RUNNING == 1 && STATE_QUEUED == 2 && STATE_WAITING == 3,
               "files have these numbers");

enum rbt_type {
	RBT_FRAME_DEF = 0x01,
	RBT_STACK_DEF = 0x02,
	RBT_SAMPLE = 0x03,
	RBT_CHECKPOINT = 0x04,
	RBT_SEGMENT_END = 0x05,
	RBT_METADATA = 0x06,
	RBT_PID_SAMPLE = 0x07,
	RBT_COMPACT_SAMPLE = 0x08,
	RBT_REPEAT_SAMPLE = 0x09,
	RBT_STRING_DEF = 0x0a,
	RBT_ANNOTATION = 0x0b,
	RBT_HEADER = 'R',
	// Ours, and far from those that reli may add.
	RBT_WORKER_DEF = 0x70,
	RBT_ROUTE_DEF = 0x71,
	RBT_RECORD = 0x72,
};

// An event, or a header, as far as its first bytes tell.
struct rbt_event {
	uint8_t type;
	uint64_t value; // the varint after the type: a length, a stack id or a count
	size_t head_size;
	uint64_t payload_size;
};

static inline bool rbt_is_sample(uint8_t type)
{
	return type == RBT_COMPACT_SAMPLE || type == RBT_PID_SAMPLE || type == RBT_SAMPLE;
}

// Whether an event of this type means that no more can be said about the sample before it.
static inline bool rbt_closes_sample(uint8_t type)
{
	return rbt_is_sample(type) || type == RBT_REPEAT_SAMPLE || type == RBT_HEADER ||
	       type == RBT_RECORD;
}

// `bytes` is not empty. The payload need not be there.
static inline enum byte_fault rbt_peek_event(struct str bytes, struct rbt_event *event)
{
	struct byte_reader reader = {.rest = {bytes.data + 1, bytes.len - 1}};
	*event = (struct rbt_event){.type = (uint8_t)bytes.data[0]};
	if (event->type == RBT_HEADER) {
		event->payload_size = RBT_HEADER_SIZE;
		return BYTES_OK;
	}
	event->value = bytes_varint(&reader);
	event->head_size = bytes.len - reader.rest.len;
	if (event->type != RBT_COMPACT_SAMPLE && event->type != RBT_REPEAT_SAMPLE)
		event->payload_size = event->value;
	return reader.fault;
}

// Takes the tag, if the rest of a payload is an extension.
static inline bool rbt_take_extension(struct byte_reader *fields)
{
	if (!str_starts_with(fields->rest, RBT_EXTENSION_TAG))
		return false;
	bytes_take(fields, RBT_EXTENSION_TAG.len);
	return true;
}
