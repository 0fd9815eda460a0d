#include "formats/text/sample_json.h"

#include "formats/sample_fields.h"
#include "libcommon/trace/function_name.h"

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

void sample_json_add(struct json_writer *json, const struct sample *sample, bool has_places)
{
	AUTO(spelled_sample_free) struct spelled_sample room = {0};
	sample = sample_spelled(sample, &room);
	jsonw_open_object(json, NULL);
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
	if (sample->metadata_count > 0)
		add_pairs(json, "metadata", sample->metadata, sample->metadata_count);
	if (sample->has_pid)
		jsonw_uint(json, "pid", sample->pid);
	if (sample->has_time)
		jsonw_int(json, "time_us", sample->time_us);
	jsonw_close_object(json);
}
