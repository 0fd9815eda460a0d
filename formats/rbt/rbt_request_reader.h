// The part of an .rbt reader that rbt_requests.h describes. It lasts for one segment.
//
// The functions that return false have failed the input.
#pragma once

#include "formats/rbt/rbt_definitions.h"
#include "formats/rbt/rbt_requests.h"
#include "libcommon/trace/record.h"

// Set `defs`, and leave the rest zero.
struct rbt_request_reader {
	struct rbt_definitions *defs;
	struct {
		struct rbt_slot *items;
		size_t count;
		size_t capacity;
	} slots;
	struct {
		struct served_request *items; // with no worker or start
		size_t count;
		size_t capacity;
	} routes;
};

bool rbt_define_worker(struct rbt_request_reader *reader, struct byte_reader *fields);
bool rbt_define_route(struct rbt_request_reader *reader, struct byte_reader *fields);

// Takes what follows RBT_MARK_NEW_REQUEST.
bool rbt_take_request(struct rbt_request_reader *reader, struct rbt_slot *slot,
                      struct byte_reader *fields, int64_t clock_us);

// Takes what follows a mark, and gives the sample its request and pid. Returns NULL on failure.
static inline struct rbt_slot *rbt_follow_mark(struct rbt_request_reader *reader, uint64_t mark,
                                               struct byte_reader *fields, int64_t clock_us,
                                               struct sample *sample)
{
	const uint64_t index = mark / RBT_MARK_COUNT;
	struct rbt_slot *slot = index < reader->slots.count ? &reader->slots.items[index] : NULL;
	if (slot && mark % RBT_MARK_COUNT == RBT_MARK_NEW_REQUEST &&
	    !rbt_take_request(reader, slot, fields, clock_us))
		return NULL;
	if (!slot || !slot->has_request) {
		input_fail(reader->defs->source->input, "a request is not defined");
		return NULL;
	}
	sample->is_served = true;
	sample->served = slot->request;
	sample->has_pid = slot->has_pid;
	sample->pid = slot->pid;
	return slot;
}

// Fills both from the fields of a RECORD event. The record's kind is RECORD_KIND_COUNT if it is
// one of a later release.
bool rbt_take_record(struct rbt_request_reader *reader, struct byte_reader *fields,
                     int64_t clock_us, struct sample *sample, struct record *record);

// Leaves it ready for another segment.
void rbt_request_reader_clear(struct rbt_request_reader *reader);
