// The part of an .rbt writer that rbt_requests.h describes. It lasts for one segment.
#pragma once

#include "formats/rbt/rbt_events.h"

enum {
	RBT_SLOT_HINTS = 512,
};

// Set `events`, and leave the rest zero.
struct rbt_request_writer {
	struct rbt_events *events;
	struct written_slot *items;
	size_t count;
	size_t capacity;
	uint16_t hints[RBT_SLOT_HINTS]; // by a worker's low bits, where its slot probably is
	struct string_table routes;     // each is a byte of flags, and the text
	struct buffer scratch;
};

// Adds the mark of a sample that `is_served` to its fields, given the segment's clock. Returns
// whether that also tells its call's number.
bool rbt_add_mark(struct rbt_request_writer *writer, const struct sample *sample, int64_t clock_us,
                  struct buffer *fields);

// The fields of a RECORD event.
void rbt_add_record(struct rbt_request_writer *writer, const struct sample *sample,
                    int64_t clock_us, struct buffer *fields);

size_t rbt_request_writer_bytes(const struct rbt_request_writer *writer);

// Leaves it ready for another segment.
void rbt_request_writer_clear(struct rbt_request_writer *writer);
