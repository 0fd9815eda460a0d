#include "formats/sample_fields.h"

#include "formats/text/text_syntax.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/sample_request.h"

#define UNKNOWN_PART STR("-")

// After those of enum request_part.
enum {
	FIELD_START = REQUEST_PART_COUNT,
	FIELD_MEMORY,
	FIELD_TID,
	FIELD_COUNT,
};

static const struct str keys[FIELD_COUNT] = {
	[REQUEST_URI] = {"uri", 3},       [REQUEST_PATH] = {"path", 4},
	[REQUEST_QUERY] = {"qstring", 7}, [REQUEST_COOKIE] = {"cookie", 6},
	[FIELD_START] = {"ts", 2},        [FIELD_MEMORY] = {"mem", 3},
	[FIELD_TID] = {"tid", 3},
};

// FIELD_COUNT for any other key.
static unsigned field_of(struct str key)
{
#pragma GCC unroll 16
	for (unsigned field = 0; field < FIELD_COUNT; field++)
		if (str_equal(keys[field], key))
			return field;
	return FIELD_COUNT;
}

static void parse_field(struct sample *sample, struct sample_request *request, unsigned field,
                        struct str value)
{
	if (field == FIELD_TID) {
		sample->has_tid =
			!str_starts_with(value, STR("0")) && scan_whole_number(value, &sample->tid);
	} else if (field == FIELD_MEMORY) {
		sample->has_memory = text_parse_memory(value, &sample->memory) != TEXT_MEMORY_NONE;
	} else if (field <= FIELD_START) {
		if (!sample->request)
			*request = (struct sample_request){0};
		sample->request = request;
		if (field == FIELD_START) {
			request->has_start = text_parse_time(value, &request->start_us);
		} else {
			request->has_part[field] = !str_equal(value, UNKNOWN_PART);
			request->parts[field] = request->has_part[field] ? value : STR("");
		}
	}
}

bool sample_fields_parse(struct sample *sample, struct sample_request *request)
{
	sample->is_spelled = sample->annotation_count > 0;
	sample->request = NULL;
	sample->has_tid = sample->has_memory = false;
	unsigned seen = 1U << FIELD_COUNT;
	unsigned repeated = 0;
	for (size_t i = 0; i < sample->annotation_count; i++) {
		const unsigned field = field_of(sample->annotations[i].key);
		parse_field(sample, request, field, sample->annotations[i].value);
		repeated |= seen & 1U << field;
		seen |= 1U << field;
	}
	return !repeated;
}

void sample_fields_parse_clock(struct sample *sample, struct str name)
{
	sample->unit = name.len > 0 ? UNIT_OTHER_US : UNIT_WALL_US;
	for (enum sample_unit unit = 0; unit < UNIT_OTHER_US; unit++)
		if (str_equal(name, sample_unit_name(unit)))
			sample->unit = unit;
	sample->other_clock = sample->unit == UNIT_OTHER_US ? name : STR("");
}

static void add_field(struct spelled_sample *room, unsigned field, struct str value)
{
	annotation_list_add(&room->annotations, (struct annotation){keys[field], value, 0});
}

// With its start, a request is written as phpspy writes one: every part, known or not.
static void add_request(struct spelled_sample *room, const struct sample_request *request)
{
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++)
		if (request->has_part[part] || request->has_start)
			add_field(room, part,
			          request->has_part[part] ? request->parts[part] : UNKNOWN_PART);
	if (request->has_start) {
		text_add_time(&room->start, request->start_us);
		add_field(room, FIELD_START, buffer_str(&room->start));
	}
}

// The order is phpspy's: what stands above a frame, the request, memory usage, and the rest.
const struct sample *sample_fields_spell(const struct sample *sample, struct spelled_sample *room)
{
	struct annotation_list *list = &room->annotations;
	list->count = room->start.len = room->memory.len = room->tid.len = 0;
	size_t next = 0;
	while (next < sample->annotation_count && sample->annotations[next].above_frame > 0)
		annotation_list_add(list, sample->annotations[next++]);
	if (sample->request)
		add_request(room, sample->request);
	if (sample->has_memory) {
		buffer_add_uint(&room->memory, sample->memory.used);
		buffer_add_char(&room->memory, ' ');
		buffer_add_uint(&room->memory, sample->memory.peak);
		add_field(room, FIELD_MEMORY, buffer_str(&room->memory));
	}
	while (next < sample->annotation_count)
		annotation_list_add(list, sample->annotations[next++]);
	if (sample->has_tid) {
		buffer_add_uint(&room->tid, sample->tid);
		add_field(room, FIELD_TID, buffer_str(&room->tid));
	}
	room->sample = *sample;
	room->sample.is_spelled = true;
	room->sample.annotations = list->items;
	room->sample.annotation_count = list->count;
	return &room->sample;
}

void spelled_sample_free(struct spelled_sample *room)
{
	annotation_list_free(&room->annotations);
	buffer_free(&room->start);
	buffer_free(&room->memory);
	buffer_free(&room->tid);
}
