#include "formats/export/speedscope.h"

#include "libcommon/base/escape.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/trace/function_name.h"

struct speedscope_writer {
	const struct profile *profile;
	struct output *out;
	struct json_writer json;
	struct buffer text;
	struct buffer shown;
};

static void add_text(struct speedscope_writer *writer, const char *key, struct str text)
{
	writer->shown.len = 0;
	escape_add(&writer->shown, text);
	jsonw_string(&writer->json, key, buffer_str(&writer->shown));
}

static void write_frames(struct speedscope_writer *writer)
{
	struct json_writer *json = &writer->json;
	const struct frame_table *frames = &writer->profile->frames;
	jsonw_open_object(json, "shared");
	jsonw_open_array(json, "frames");
	for (size_t id = 0; id < frames->count; id++) {
		const struct frame *frame = frames->by_id[id];
		// speedscope draws the name alone, and the boxes of two lines must differ.
		writer->text.len = 0;
		function_add_name(frame, &writer->text);
		if (frame->line > 0 && function_of(frame).line == 0) {
			buffer_add_char(&writer->text, ':');
			buffer_add_int(&writer->text, frame->line);
		}
		jsonw_open_object(json, NULL);
		add_text(writer, "name", buffer_str(&writer->text));
		if (frame->file.len > 0)
			add_text(writer, "file", frame->file);
		if (frame->line > 0)
			jsonw_int(json, "line", frame->line);
		jsonw_close_object(json);
		output_flush_unchecked(writer->out);
	}
	jsonw_close_array(json);
	jsonw_close_object(json);
}

static void write_stack(struct speedscope_writer *writer, uint32_t id)
{
	jsonw_open_array(&writer->json, NULL);
	if (id != TIMELINE_GAP) {
		const struct profile_stack stack = profile_stack(writer->profile, id);
		for (size_t depth = stack.depth; depth-- > 0;)
			jsonw_uint(&writer->json, NULL, stack.frames[depth]);
	}
	jsonw_close_array(&writer->json);
	output_flush_unchecked(writer->out);
}

// `lead` is a gap before the first span.
static void write_track(struct speedscope_writer *writer, struct str name,
                        const struct timeline_track *track, uint64_t lead)
{
	struct json_writer *json = &writer->json;
	const bool is_memory = writer->profile->is_of_bytes;
	jsonw_open_object(json, NULL);
	jsonw_string(json, "type", STR("sampled"));
	add_text(writer, "name", name);
	jsonw_string(json, "unit",
	             is_memory                      ? STR("bytes")
	             : writer->profile->is_of_calls ? STR("none")
	                                            : STR("microseconds"));
	jsonw_uint(json, "startValue", 0);
	jsonw_uint(json, "endValue", lead + track->length);

	jsonw_open_array(json, "samples");
	if (lead > 0)
		write_stack(writer, TIMELINE_GAP);
	for (size_t i = 0; i < track->count; i++)
		write_stack(writer, track->spans[i].stack_id);
	jsonw_close_array(json);

	jsonw_open_array(json, "weights");
	if (lead > 0)
		jsonw_uint(json, NULL, lead);
	for (size_t i = 0; i < track->count; i++) {
		jsonw_uint(json, NULL, track->spans[i].weight);
		output_flush_unchecked(writer->out);
	}
	jsonw_close_array(json);
	jsonw_close_object(json);
}

static void write_tracks(struct speedscope_writer *writer, const struct timeline *timeline,
                         struct str title)
{
	const int64_t start_us = timeline_start_us(timeline);
	for (size_t id = 0; id < timeline->names.count; id++) {
		const struct timeline_track *track = &timeline->tracks[id];
		const struct str name = timeline->names.by_id[id];
		write_track(writer, name.len > 0 ? name : title, track,
		            track->has_times ? (uint64_t)(track->start_us - start_us) : 0);
	}
}

static void write_totals(struct speedscope_writer *writer, struct str title)
{
	const struct profile *profile = writer->profile;
	AUTO(free) struct timeline_span *spans = xcalloc(profile->stacks.count, sizeof(*spans));
	struct timeline_track track = {.spans = spans, .length = profile->weight};
	for (uint32_t id = 0; id < profile->stacks.count; id++)
		if (profile->amounts[id].weight > 0)
			spans[track.count++] =
				(struct timeline_span){profile->amounts[id].weight, id};
	write_track(writer, title, &track, 0);
}

void speedscope_write(const struct profile *profile, const struct timeline *timeline,
                      struct str title, struct output *out)
{
	struct speedscope_writer writer = {
		.profile = profile, .out = out, .json.out = &out->pending};
	struct json_writer *json = &writer.json;
	jsonw_open_object(json, NULL);
	jsonw_string(json, "$schema", STR("https://www.speedscope.app/file-format-schema.json"));
	jsonw_string(json, "exporter", STR("pipespy@" PIPESPY_VERSION));
	add_text(&writer, "name", title);
	write_frames(&writer);
	jsonw_open_array(json, "profiles");
	if (timeline->names.count > 0)
		write_tracks(&writer, timeline, title);
	else
		write_totals(&writer, title);
	jsonw_close_array(json);
	jsonw_close_object(json);
	buffer_add_char(&out->pending, '\n');
	buffer_free(&writer.text);
	buffer_free(&writer.shown);
}
