#include "formats/rbt/rbt_reader.h"

#include <inttypes.h>

#include "formats/rbt/rbt_request_reader.h"
#include "formats/rbt/rbt_tally.h"
#include "formats/sample_fields.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/sample_request.h"

enum {
	MAX_METADATA_KEYS = 256,
	MAX_METADATA_MIB = 16,
	LOOK_AHEAD_BYTES = 48,
};

enum position {
	BEFORE_SAMPLES, // in this segment
	SAMPLE_OPEN,    // not yet returned, because its annotations may follow
	SAMPLE_CLOSED,
};

// What a header resets.
struct segment_state {
	bool is_timed;
	bool is_ended;
	enum position position;
	uint64_t origin_us;
	uint64_t elapsed_us;
	struct sample blank; // with the value and unit of all its samples
};

struct rbt_reader {
	struct input *input;
	struct rbt_definitions defs;
	struct segment_state segment;
	struct annotation_list metadata; // its arena has the clock's name too
	struct sample sample;
	struct stack stack;
	struct sample_request request;
	struct annotation_list annotations;
	struct rbt_request_reader requests;
	struct sample record_sample;
	struct record record;
	const struct sample *ready; // a repeat or a record that was just read
	bool ended;
	size_t looked_ahead; // bytes of the window

	struct rbt_tally tally;
	uint64_t tally_epoch; // of the definitions, when its stacks were listed
	struct sample tallied;
	struct stack tallied_stack;
};

struct rbt_reader *rbt_reader_new(struct trace_source *source)
{
	struct rbt_reader *reader = xcalloc(1, sizeof(*reader));
	reader->input = source->input;
	reader->defs.source = source;
	reader->requests.defs = &reader->defs;
	return reader;
}

void rbt_reader_free(struct rbt_reader *reader)
{
	if (!reader)
		return;
	rbt_definitions_free(&reader->defs);
	rbt_request_reader_clear(&reader->requests);
	annotation_list_free(&reader->metadata);
	annotation_list_free(&reader->annotations);
	rbt_tally_free(&reader->tally);
	free(reader);
}

static bool read_header(struct rbt_reader *reader, struct byte_reader *fields)
{
	if (!str_equal(bytes_take(fields, RBT_MAGIC.len), RBT_MAGIC))
		return input_fail(reader->input, "a segment's header is damaged");
	const uint64_t version = bytes_fixed(fields, 1);
	if (version != RBT_VERSION)
		return input_fail(reader->input,
		                  "the .rbt version is %" PRIu64 ", and this release reads only %d",
		                  version, RBT_VERSION);

	const uint64_t flags = bytes_fixed(fields, 1);
	bytes_take(fields, 2);
	reader->segment = (struct segment_state){
		.is_timed = flags & RBT_HEADER_TIMED,
		.blank.value = (uint32_t)bytes_fixed(fields, sizeof(uint32_t)),
	};
	rbt_definitions_clear(&reader->defs);
	rbt_request_reader_clear(&reader->requests);
	annotation_list_clear(&reader->metadata);
	return true;
}

static bool read_metadata(struct rbt_reader *reader, struct byte_reader *fields)
{
	struct annotation_list *metadata = &reader->metadata;
	struct annotation pair = {.key = bytes_counted(fields)};
	pair.value = bytes_counted(fields);
	if (!rbt_fields_are_sound(reader->input, fields->fault))
		return false;
	if (metadata->count > MAX_METADATA_KEYS || metadata->arena.bytes > (size_t)MAX_METADATA_MIB
	                                                                           << 20)
		return input_fail(reader->input,
		                  "a segment's metadata is over the limit of %d keys or %d MiB",
		                  MAX_METADATA_KEYS, MAX_METADATA_MIB);

	if (str_equal(pair.key, RBT_KEY_CLOCK)) {
		sample_fields_parse_clock(&reader->segment.blank,
		                          arena_copy(&metadata->arena, pair.value));
	} else if (str_equal(pair.key, RBT_KEY_ORIGIN)) {
		if (!scan_whole_number(pair.value, &reader->segment.origin_us))
			return input_fail(reader->input, "the origin of time is not a number");
	} else {
		annotation_list_add_copy(metadata, pair);
		annotation_list_merge_keys(metadata);
	}
	return true;
}

static int64_t clock_of(const struct segment_state *segment)
{
	return (int64_t)(segment->origin_us + segment->elapsed_us);
}

static bool fail_time(struct rbt_reader *reader)
{
	return input_fail(reader->input, "a sample's time is out of range");
}

static bool read_time(struct rbt_reader *reader, struct byte_reader *fields, int64_t *time_us)
{
	struct segment_state *segment = &reader->segment;
	segment->elapsed_us += bytes_varint(fields);
	*time_us = clock_of(segment);
	return (segment->elapsed_us <= INT64_MAX && *time_us >= 0) || fail_time(reader);
}

// What we add after a sample's fields. A tally passes over marks, and so cannot follow any.
static bool read_additions(struct rbt_reader *reader, struct byte_reader *fields)
{
	struct sample *sample = &reader->sample;
	const bool has_call = sample->call.kind != CALL_NONE;
	struct rbt_slot *slot = NULL;
	if (reader->requests.slots.count > 0 && !str_starts_with(fields->rest, RBT_EXTENSION_TAG)) {
		if (reader->defs.source->totals_only)
			return true;
		const uint64_t mark = bytes_varint(fields);
		slot = rbt_follow_mark(&reader->requests, mark, fields, clock_of(&reader->segment),
		                       sample);
		if (!slot)
			return false;
		sample->call.number = has_call ? rbt_marked_call(slot, mark % RBT_MARK_COUNT) : 0;
	}
	if (rbt_take_extension(fields)) {
		const uint64_t lag_us = bytes_varint(fields);
		if (sample->has_time && (sample->time_us -= (int64_t)lag_us) < 0)
			return fail_time(reader);
		if (has_call && fields->rest.len > 0)
			sample->call.number = (uint32_t)bytes_varint(fields);
	}
	if (slot && sample->call.number > 0)
		slot->call_number = sample->call.number;
	return rbt_fields_are_sound(reader->input, fields->fault);
}

static void clear_annotations(struct rbt_reader *reader)
{
	reader->sample.annotation_count = 0;
	sample_fields_parse(&reader->sample, &reader->request);
}

static bool read_sample(struct rbt_reader *reader, const struct rbt_event *event,
                        struct byte_reader *fields)
{
	struct sample *sample = &reader->sample;
	const uint64_t id = event->type == RBT_COMPACT_SAMPLE ? event->value : bytes_varint(fields);
	sample->has_pid = event->type == RBT_PID_SAMPLE;
	sample->pid = sample->has_pid ? bytes_varint(fields) : 0;
	sample->has_time = reader->segment.is_timed && fields->rest.len > 0;
	sample->time_us = 0;
	if ((sample->has_time && !read_time(reader, fields, &sample->time_us)) ||
	    !rbt_fields_are_sound(reader->input, fields->fault))
		return false;

	sample->is_served = false;
	sample->served = (struct served_request){0};
	if (!rbt_resolve_stack(&reader->defs, id, &reader->stack, sample) ||
	    (fields->rest.len > 0 && !read_additions(reader, fields)))
		return false;
	if (reader->defs.source->totals_only && id < reader->defs.stacks.in_order) {
		rbt_tally_list(&reader->tally, id, &reader->stack, sample->state);
		reader->tally_epoch = reader->defs.epoch;
	}
	sample->stack = &reader->stack;
	sample->generation = reader->defs.source->frames.generation;
	sample->count = 1;
	sample->value = reader->segment.blank.value;
	sample->unit = reader->segment.blank.unit;
	sample->other_clock = reader->segment.blank.other_clock;
	if (sample->annotation_count > 0)
		clear_annotations(reader);
	reader->segment.position = SAMPLE_OPEN;
	return true;
}

static const struct sample *close_sample(struct rbt_reader *reader)
{
	reader->segment.position = SAMPLE_CLOSED;
	reader->sample.metadata = reader->metadata.items;
	reader->sample.metadata_count = reader->metadata.count;
	return &reader->sample;
}

static bool read_repeat(struct rbt_reader *reader, uint64_t count)
{
	if (reader->segment.position == BEFORE_SAMPLES)
		return input_fail(reader->input, "a repeat has no sample before it");
	reader->sample.count = count;
	reader->ready = count > 0 ? close_sample(reader) : NULL;
	return true;
}

static bool read_record(struct rbt_reader *reader, struct byte_reader *fields)
{
	const struct trace_source *source = reader->defs.source;
	struct sample *sample = &reader->record_sample;
	if (source->totals_only)
		return true;
	if (!rbt_take_record(&reader->requests, fields, clock_of(&reader->segment), sample,
	                     &reader->record))
		return false;
	sample->generation = source->frames.generation;
	sample->metadata = reader->metadata.items;
	sample->metadata_count = reader->metadata.count;
	reader->ready =
		source->with_records && reader->record.kind < RECORD_KIND_COUNT ? sample : NULL;
	return true;
}

static bool read_annotations(struct rbt_reader *reader, struct byte_reader *fields)
{
	if (reader->segment.position != SAMPLE_OPEN)
		return input_fail(reader->input, "an annotation has no sample before it");
	const uint64_t count = bytes_varint(fields);
	if (count > SAMPLE_MAX_ANNOTATIONS)
		return input_fail(reader->input,
		                  "a sample has more than the limit of %d annotations",
		                  SAMPLE_MAX_ANNOTATIONS);

	struct annotation_list *list = &reader->annotations;
	if (reader->sample.annotation_count > 0)
		clear_annotations(reader);
	if (!rbt_take_annotations(&reader->defs, fields, count, list))
		return false;
	reader->sample.annotations = list->items;
	reader->sample.annotation_count = list->count;
	const bool has_distinct_keys = sample_fields_parse(&reader->sample, &reader->request);
	if (rbt_take_extension(fields)) {
		for (size_t i = 0; i < list->count; i++) {
			const uint64_t place = bytes_varint(fields);
			list->items[i].above_frame =
				place <= reader->sample.stack->depth ? (uint32_t)place : 0;
		}
	} else if (!has_distinct_keys) {
		annotation_list_merge_keys(list);
		reader->sample.annotation_count = list->count;
	}
	return rbt_fields_are_sound(reader->input, fields->fault);
}

// All but samples. Out of line, so that what is done for every sample stays a few instructions.
__attribute__((noinline)) static bool apply_event(struct rbt_reader *reader, struct rbt_event event,
                                                  struct byte_reader payload)
{
	struct byte_reader *fields = &payload;
	// A definition may move it.
	reader->defs.source->memo = NULL;
	switch (event.type) {
	case RBT_REPEAT_SAMPLE:
		return read_repeat(reader, event.value);
	case RBT_ANNOTATION:
		return read_annotations(reader, fields);
	case RBT_STRING_DEF:
	case RBT_FRAME_DEF:
	case RBT_STACK_DEF:
		return rbt_define(&reader->defs, event.type, fields);
	case RBT_WORKER_DEF:
		return rbt_define_worker(&reader->requests, fields);
	case RBT_ROUTE_DEF:
		return rbt_define_route(&reader->requests, fields);
	case RBT_RECORD:
		return read_record(reader, fields);
	case RBT_HEADER:
		return read_header(reader, fields);
	case RBT_METADATA:
		return read_metadata(reader, fields);
	case RBT_CHECKPOINT:
		for (int i = 0; i < 3; i++)
			bytes_varint(fields);
		return rbt_fields_are_sound(reader->input, fields->fault);
	case RBT_SEGMENT_END:
		reader->segment.is_ended = true;
		return true;
	default:
		return true;
	}
}

// Brings all of the next event into the window, which is not empty.
static bool load_event(struct rbt_reader *reader, struct rbt_event *event)
{
	struct input *input = reader->input;
	if (reader->segment.is_ended && input->window.data[0] != RBT_HEADER)
		return input_need(input, RBT_MAGIC.len) &&
		       input_fail(input, "what follows the end of a segment is not a header");

	enum byte_fault fault;
	while ((fault = rbt_peek_event(input->window, event)) == BYTES_TOO_FEW)
		if (!input_more(input))
			return false;
	if (fault != BYTES_OK)
		return rbt_fields_are_sound(input, fault);
	if (event->payload_size > RBT_MAX_PAYLOAD)
		return input_fail(input, "an event claims %" PRIu64 " bytes, over the limit of %d",
		                  event->payload_size, RBT_MAX_PAYLOAD);
	const size_t size = event->head_size + event->payload_size;
	return input->window.len >= size || input_need(input, size);
}

// The stacks of the next few samples are fetched from memory while the caller works on this one.
// It is only a guess at where they are, and stops at an event whose length is not in one byte.
static void look_ahead(struct rbt_reader *reader, size_t taken)
{
	const struct str window = reader->input->window;
	const uint8_t *bytes = (const uint8_t *)window.data;
	size_t at = reader->looked_ahead - MIN(reader->looked_ahead, taken);
	for (; at < LOOK_AHEAD_BYTES && at + 5 <= window.len; at += 2 + bytes[at + 1]) {
		const uint8_t *event = bytes + at;
		if (event[0] == RBT_COMPACT_SAMPLE || event[0] == RBT_REPEAT_SAMPLE ||
		    event[1] >> 7)
			break;
		const uint32_t second = event[2] >> 7;
		const uint32_t third = second & event[3] >> 7;
		rbt_prefetch_stack(&reader->defs, (event[2] & 0x7f) |
		                                          (second * (event[3] & 0x7f)) << 7 |
		                                          (third * event[4]) << 14);
	}
	reader->looked_ahead = at;
}

static bool read_event(struct rbt_reader *reader)
{
	struct input *input = reader->input;
	struct rbt_event event = {0};
	if (!load_event(reader, &event)) {
		input->cut_off = true;
		return false;
	}
	struct byte_reader fields = {
		.rest = {input->window.data + event.head_size, event.payload_size}};
	if (rbt_is_sample(event.type) ? !read_sample(reader, &event, &fields)
	                              : !apply_event(reader, event, fields))
		return false;
	input_take(input, event.head_size + event.payload_size);
	look_ahead(reader, event.head_size + event.payload_size);
	return true;
}

// Whether the last event changed what the tally's counts mean, or the next one may.
static bool is_tally_due(const struct rbt_reader *reader, uint8_t next_type)
{
	return reader->tally_epoch != reader->defs.epoch || next_type == RBT_HEADER ||
	       next_type == RBT_METADATA || next_type == RBT_SEGMENT_END ||
	       trace_source_is_full(reader->defs.source);
}

static const struct sample *take_tallied(struct rbt_reader *reader)
{
	reader->tallied = reader->segment.blank;
	reader->tallied.stack = &reader->tallied_stack;
	reader->tallied.generation = reader->defs.source->frames.generation;
	return rbt_tally_take(&reader->tally, &reader->tallied_stack, &reader->tallied)
	               ? &reader->tallied
	               : NULL;
}

const struct sample *rbt_reader_next(struct rbt_reader *reader)
{
	struct input *input = reader->input;
	while (!reader->ended && (input->window.len > 0 || input_more(input))) {
		const uint8_t type = (uint8_t)input->window.data[0];
		if (reader->segment.position == SAMPLE_OPEN && rbt_closes_sample(type))
			return close_sample(reader);
		if (reader->tally.listed_count > 0) {
			if (is_tally_due(reader, type) && take_tallied(reader))
				return &reader->tallied;
			input_take(input, rbt_tally_count(&reader->tally, input->window));
		}
		reader->ready = NULL;
		reader->ended = !read_event(reader);
		if (reader->ready)
			return reader->ready;
	}
	reader->ended = true;
	return reader->segment.position == SAMPLE_OPEN ? close_sample(reader)
	                                               : take_tallied(reader);
}
