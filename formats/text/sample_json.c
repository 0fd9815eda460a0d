#include "formats/text/sample_json.h"

#include "libcommon/trace/annotation.h"
#include "libcommon/trace/function_name.h"

void sample_json_add_frame(struct json *json, const struct frame *frame, bool has_place)
{
	json_string(json, "function", frame->function);
	const struct frame place = has_place ? *frame : function_of(frame);
	if (has_place || place.file.len > 0)
		json_string(json, "file", place.file);
	if (has_place || place.line > 0)
		json_int(json, "line", place.line);
	if (frame->opcode.len > 0)
		json_string(json, "opcode", frame->opcode);
	if (frame->kind == FRAME_NATIVE)
		json_uint(json, "native_offset", frame->offset);
}

static void add_pairs(struct json *json, const char *key, const struct annotation *items,
                      size_t count)
{
	AUTO(annotation_list_free) struct annotation_list pairs = {0};
	for (size_t i = 0; i < count; i++)
		annotation_list_add(&pairs, items[i]);
	annotation_list_merge_keys(&pairs);

	json_open_object(json, key);
	for (size_t i = 0; i < pairs.count; i++) {
		json_key(json, pairs.items[i].key);
		json_string(json, NULL, pairs.items[i].value);
	}
	json_close_object(json);
}

void sample_json_add(struct json *json, const struct sample *sample, bool has_places)
{
	json_open_object(json, NULL);
	json_open_array(json, "frames");
	for (uint32_t depth = 0; depth < sample->stack->depth; depth++) {
		json_open_object(json, NULL);
		sample_json_add_frame(json, sample->stack->frames[depth], has_places);
		json_close_object(json);
	}
	json_close_array(json);
	json_uint(json, "period_us", sample->period_us);
	if (sample->clock.len > 0)
		json_string(json, "clock", sample->clock);
	add_pairs(json, "annotations", sample->annotations, sample->annotation_count);
	if (sample->metadata_count > 0)
		add_pairs(json, "metadata", sample->metadata, sample->metadata_count);
	if (sample->has_pid)
		json_uint(json, "pid", sample->pid);
	if (sample->has_time)
		json_int(json, "time_us", sample->time_us);
	json_close_object(json);
}
