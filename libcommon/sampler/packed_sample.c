#include "libcommon/sampler/packed_sample.h"

#include "libcommon/trace/record.h"
#include "libcommon/trace/sample_request.h"

// The structs come first, in the order of open_structs(), and then all their texts.
struct packed_parts {
	const struct frame **frames;
	struct annotation *notes;
	struct sample_request *request;
	struct record *record;
	const char *text;
};

static struct packed_parts open_structs(struct packed_sample *packed)
{
	struct packed_parts parts = {.frames = (void *)(packed + 1)};
	parts.notes = (void *)(parts.frames + packed->stack.depth);
	parts.request = (void *)(parts.notes + packed->sample.annotation_count);
	parts.record = (void *)(parts.request + (packed->sample.request != NULL));
	parts.text = (const char *)(parts.record + (packed->sample.record != NULL));
	return parts;
}

static void take_text(struct packed_parts *parts, struct str *text)
{
	text->data = parts->text;
	parts->text += text->len;
}

const struct sample *packed_sample_open(struct packed_sample *packed)
{
	struct sample *sample = &packed->sample;
	struct packed_parts parts = open_structs(packed);
	for (size_t i = 0; sample->request && i < REQUEST_PART_COUNT; i++)
		take_text(&parts, &parts.request->parts[i]);
	for (size_t i = 0; sample->record && i < RECORD_TEXT_COUNT; i++)
		take_text(&parts, &parts.record->texts[i]);
	for (size_t i = 0; i < sample->annotation_count; i++) {
		take_text(&parts, &parts.notes[i].key);
		take_text(&parts, &parts.notes[i].value);
	}
	take_text(&parts, &sample->served.route);
	take_text(&parts, &sample->call.target);
	packed->stack.frames = parts.frames;
	sample->stack = &packed->stack;
	sample->annotations = parts.notes;
	sample->request = sample->request ? parts.request : NULL;
	sample->record = sample->record ? parts.record : NULL;
	return sample;
}

void packed_sample_add(struct buffer *buffer, const struct sample *sample)
{
	static const char padding[_Alignof(struct packed_sample)];
	const size_t start = buffer->len;
	const struct packed_sample packed = {*sample, *sample->stack, 0};
	buffer_add(buffer, &packed, sizeof(packed));
	buffer_add(buffer, packed.stack.frames, packed.stack.depth * sizeof(*packed.stack.frames));
	buffer_add(buffer, sample->annotations,
	           sample->annotation_count * sizeof(struct annotation));
	buffer_add(buffer, sample->request, sample->request ? sizeof(*sample->request) : 0);
	buffer_add(buffer, sample->record, sample->record ? sizeof(*sample->record) : 0);
	for (size_t i = 0; sample->request && i < REQUEST_PART_COUNT; i++)
		buffer_add_str(buffer, sample->request->parts[i]);
	for (size_t i = 0; sample->record && i < RECORD_TEXT_COUNT; i++)
		buffer_add_str(buffer, sample->record->texts[i]);
	for (size_t i = 0; i < sample->annotation_count; i++) {
		buffer_add_str(buffer, sample->annotations[i].key);
		buffer_add_str(buffer, sample->annotations[i].value);
	}
	buffer_add_str(buffer, sample->served.route);
	buffer_add_str(buffer, sample->call.target);
	buffer_add(buffer, padding, -buffer->len % sizeof(padding));
	((struct packed_sample *)(void *)(buffer->data + start))->size = buffer->len - start;
}
