#include "cmd/rbt-recover/segment_check.h"

#include "formats/rbt/rbt.h"
#include "formats/rbt/rbt_reader.h"
#include "libcommon/base/scan.h"

enum {
	// Offsets in a header.
	HEADER_FLAGS = 5,
	HEADER_GAP = 6,
	HEADER_END_GAP = 12,
	// Garbage that claims a great length also seems to be cut off.
	MAX_BELIEVED_CUT = 127,
};

struct event_walk {
	bool is_timed;
	bool is_ended;
	bool has_workers;
	uint64_t strings;
	bool is_out_of_order; // the strings' ids do not count up from 0, as every writer's do
	struct segment_prefix read;
	struct segment_prefix settled; // no damage after `read` can have changed these samples
	struct segment_prefix told;    // no event after `read` can add to these samples
	struct segment_prefix confirmed;
	enum damage damage;
};

static bool is_header(struct str bytes)
{
	return bytes.len >= RBT_HEADER_SIZE && str_starts_with(bytes, RBT_MAGIC) &&
	       bytes.data[RBT_MAGIC.len] == RBT_VERSION &&
	       str_starts_with(scan_skip(bytes, HEADER_GAP), STR("\0\0")) &&
	       str_starts_with(scan_skip(bytes, HEADER_END_GAP), STR("\0\0\0\0"));
}

size_t segment_find_header(struct str bytes)
{
	for (size_t offset = 0;; offset++) {
		offset += scan_find(scan_skip(bytes, offset), RBT_MAGIC);
		if (offset == bytes.len || is_header(scan_skip(bytes, offset)))
			return offset;
	}
}

// The reader ignores bytes after a sample's fields, but no writer puts them there untagged,
// other than a request's mark.
static bool is_plain_sample(const struct event_walk *walk, uint8_t type, struct byte_reader fields)
{
	if (type == RBT_COMPACT_SAMPLE)
		return true;
	bytes_varint(&fields);
	if (type == RBT_PID_SAMPLE)
		bytes_varint(&fields);
	if (walk->is_timed && fields.rest.len > 0)
		bytes_varint(&fields);
	return fields.fault == BYTES_OK && (fields.rest.len == 0 || rbt_take_extension(&fields) ||
	                                    (walk->has_workers && type == RBT_SAMPLE));
}

static enum damage check_count(const struct event_walk *walk, struct byte_reader fields)
{
	bytes_varint(&fields);
	bytes_varint(&fields);
	const uint64_t samples = bytes_varint(&fields);
	if (fields.fault != BYTES_OK || fields.rest.len > 0 || samples > walk->read.samples)
		return DAMAGE_GARBLED;
	return samples == walk->read.samples ? DAMAGE_NONE : DAMAGE_COUNT;
}

static enum damage take_event(struct event_walk *walk, const struct rbt_event *event,
                              struct str payload)
{
	struct byte_reader fields = {.rest = payload};
	struct segment_prefix after = {walk->read.size + event->head_size + payload.len,
	                               walk->read.samples, walk->read.has_records};
	walk->has_workers |= event->type == RBT_WORKER_DEF;
	if (event->type == RBT_RECORD) {
		after.has_records = true;
		walk->settled = walk->read;
	} else if (rbt_closes_sample(event->type)) {
		const bool is_repeat = event->type == RBT_REPEAT_SAMPLE;
		if ((!is_repeat && !is_plain_sample(walk, event->type, fields)) ||
		    __builtin_add_overflow(after.samples, is_repeat ? event->value : 1,
		                           &after.samples))
			return DAMAGE_GARBLED;
		walk->settled = walk->read;
	} else if (event->type == RBT_STRING_DEF) {
		walk->is_out_of_order |= bytes_varint(&fields) != walk->strings++;
	} else if (event->type == RBT_CHECKPOINT) {
		const enum damage damage = check_count(walk, fields);
		if (damage != DAMAGE_NONE)
			return damage;
		walk->settled = walk->confirmed = after;
	} else if (event->type == RBT_SEGMENT_END) {
		if (payload.len > 0)
			return DAMAGE_GARBLED;
		walk->is_ended = true;
		if (walk->confirmed.size == walk->read.size)
			walk->settled = walk->confirmed = after;
	}
	if (!rbt_is_sample(event->type) && event->type != RBT_STRING_DEF)
		walk->told = after;
	walk->read = after;
	return DAMAGE_NONE;
}

static bool is_known_type(uint8_t type)
{
	return (type >= RBT_FRAME_DEF && type <= RBT_ANNOTATION) ||
	       (type >= RBT_WORKER_DEF && type <= RBT_RECORD);
}

static enum damage step(struct event_walk *walk, struct str rest)
{
	struct rbt_event event;
	const enum byte_fault fault = rbt_peek_event(rest, &event);
	const bool is_cut_header = str_starts_with(RBT_MAGIC, rest) ||
	                           (str_starts_with(rest, RBT_MAGIC) && rest.len < RBT_HEADER_SIZE);
	if (!is_cut_header) {
		if (walk->is_ended || !is_known_type(event.type) ||
		    (fault != BYTES_OK && fault != BYTES_TOO_FEW) ||
		    event.payload_size > RBT_MAX_PAYLOAD)
			return DAMAGE_GARBLED;
		if (fault == BYTES_OK && event.payload_size <= rest.len - event.head_size)
			return take_event(
				walk, &event,
				(struct str){rest.data + event.head_size, event.payload_size});
	}
	// Only strings come between a sample and its annotations.
	if (event.payload_size > MAX_BELIEVED_CUT)
		walk->told = walk->settled;
	else if (event.type != RBT_STRING_DEF && event.type != RBT_ANNOTATION)
		walk->told = walk->read;
	return DAMAGE_CUT;
}

// Stops at damage, at the end, or at a header that is not inside an event.
static struct event_walk walk_events(struct str bytes)
{
	struct event_walk walk = {
		.is_timed = bytes.data[HEADER_FLAGS] & RBT_HEADER_TIMED,
		.read.size = RBT_HEADER_SIZE,
	};
	while (walk.damage == DAMAGE_NONE && walk.read.size < bytes.len) {
		const struct str rest = scan_skip(bytes, walk.read.size);
		if (rest.data[0] == RBT_HEADER && is_header(rest))
			break;
		walk.damage = step(&walk, rest);
	}
	return walk;
}

// The offset of the first event that the reader refuses, or the length if there is none.
static size_t find_refusal(struct str events)
{
	struct input input = input_in_memory(events);
	struct trace_source source = {.input = &input};
	struct rbt_reader *reader = rbt_reader_new(&source);
	while (rbt_reader_next(reader))
		continue;
	rbt_reader_free(reader);
	frame_table_free(&source.frames);
	stack_table_free(&source.stacks);
	return events.len - input.window.len;
}

static struct str up_to_header(struct str bytes, size_t from)
{
	return (struct str){bytes.data, from + segment_find_header(scan_skip(bytes, from))};
}

static struct segment_prefix sound_part(const struct event_walk *walk)
{
	if (walk->damage == DAMAGE_NONE || (walk->is_ended && walk->damage == DAMAGE_CUT))
		return walk->read;
	const bool is_told = walk->damage == DAMAGE_CUT && walk->told.size > walk->settled.size;
	return is_told ? walk->told : walk->settled;
}

struct segment_check segment_check(struct str bytes, bool may_search)
{
	struct str segment = up_to_header(bytes, RBT_HEADER_SIZE);
	struct event_walk walk = walk_events(segment);
	size_t searched = 0;
	if (may_search && walk.damage == DAMAGE_CUT && segment.len < bytes.len &&
	    bytes.data[walk.read.size] == RBT_STRING_DEF) {
		const struct event_walk longer = walk_events(bytes);
		searched = longer.read.size;
		if (longer.confirmed.size > segment.len && !longer.is_out_of_order) {
			segment = up_to_header(bytes, longer.confirmed.size);
			walk = walk_events(segment);
			searched = 0;
		}
	}

	const size_t refusal = find_refusal((struct str){bytes.data, walk.read.size});
	if (refusal < walk.read.size) {
		walk = walk_events((struct str){bytes.data, MAX(refusal, RBT_HEADER_SIZE)});
		walk.damage = DAMAGE_GARBLED;
	}
	return (struct segment_check){
		.size = segment.len,
		.damage = walk.damage,
		.damage_offset = walk.read.size,
		.sound = sound_part(&walk),
		.confirmed = walk.confirmed,
		.searched = searched,
	};
}
