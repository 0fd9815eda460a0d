#include "formats/text/sample_json.h"

#include "formats/sample_fields.h"
#include "libcommon/trace/function_name.h"
#include "libcommon/trace/record.h"

void sample_json_add_frame(struct json_writer *json, const struct frame *frame, bool has_place)
{
	jsonw_string(json, "function", frame->function);
	const struct frame place = has_place ? *frame : function_of(frame);
	if (has_place || place.file.len > 0)
		jsonw_string(json, "file", place.file);
	if (has_place || place.line > 0)
		jsonw_int(json, "line", place.line);
	if (frame->opcode.len > 0)
		jsonw_string(json, "opcode", frame->opcode);
	if (frame->kind == FRAME_NATIVE)
		jsonw_uint(json, "native_offset", frame->offset);
}

static void add_pairs(struct json_writer *json, const char *key, const struct annotation *items,
                      size_t count)
{
	AUTO(annotation_list_free) struct annotation_list pairs = {0};
	for (size_t i = 0; i < count; i++)
		annotation_list_add(&pairs, items[i]);
	annotation_list_merge_keys(&pairs);

	jsonw_open_object(json, key);
	for (size_t i = 0; i < pairs.count; i++) {
		jsonw_key(json, pairs.items[i].key);
		jsonw_string(json, NULL, pairs.items[i].value);
	}
	jsonw_close_object(json);
}

static void add_record(struct json_writer *json, const struct record *record)
{
	jsonw_string(json, "record", record_kind_name(record->kind));
	for (enum record_text text = 0; text < RECORD_TEXT_COUNT; text++) {
		if (record->texts[text].len == 0)
			continue;
		jsonw_key(json, record_text_name(text));
		jsonw_string(json, NULL, record->texts[text]);
	}
	for (enum record_number number = 0; number < RECORD_NUMBER_COUNT; number++) {
		if (!record_has(record, number))
			continue;
		jsonw_key(json, record_number_name(number));
		jsonw_uint(json, NULL, record->numbers[number]);
	}
}

static void add_request(struct json_writer *json, const struct served_request *request)
{
	AUTO(buffer_free) struct buffer id = {0};
	served_request_add_id(request, &id);
	jsonw_string(json, "request", buffer_str(&id));
	if (request->is_start_estimated)
		jsonw_string(json, "request_start", STR("estimated"));
	if (request->route.len > 0)
		jsonw_string(json, "route", request->route);
	if (request->is_route_declared)
		jsonw_string(json, "route_source", STR("framework"));
}

static void add_call(struct json_writer *json, const struct call *call)
{
	jsonw_open_object(json, "call");
	jsonw_string(json, "kind", call_kind_name(call->kind));
	jsonw_string(json, "target", call->target);
	if (call->number > 0)
		jsonw_uint(json, "number", call->number);
	jsonw_close_object(json);
}

static void add_stack(struct json_writer *json, const struct sample *sample, bool has_places)
{
	AUTO(spelled_sample_free) struct spelled_sample room = {0};
	sample = sample_spelled(sample, &room);
	jsonw_open_array(json, "frames");
	for (uint32_t depth = 0; depth < sample->stack->depth; depth++) {
		jsonw_open_object(json, NULL);
		sample_json_add_frame(json, sample->stack->frames[depth], has_places);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
	jsonw_uint(json, "period_us", sample->value);
	if (sample->unit != UNIT_WALL_US)
		jsonw_string(json, "clock", sample_clock_name(sample));
	if (sample->state != STATE_UNKNOWN)
		jsonw_string(json, "state", sample_state_name(sample->state));
	add_pairs(json, "annotations", sample->annotations, sample->annotation_count);
}

void sample_json_add(struct json_writer *json, const struct sample *sample, bool has_places)
{
	jsonw_open_object(json, NULL);
	if (sample->record)
		add_record(json, sample->record);
	else
		add_stack(json, sample, has_places);
	if (sample->is_served)
		add_request(json, &sample->served);
	if (sample->call.kind != CALL_NONE)
		add_call(json, &sample->call);
	if (sample->metadata_count > 0)
		add_pairs(json, "metadata", sample->metadata, sample->metadata_count);
	if (sample->has_pid)
		jsonw_uint(json, "pid", sample->pid);
	if (sample->has_time)
		jsonw_int(json, "time_us", sample->time_us);
	jsonw_close_object(json);
}
