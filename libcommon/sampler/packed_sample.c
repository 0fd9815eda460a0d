#include "libcommon/sampler/packed_sample.h"

#include "libcommon/trace/sample_request.h"

const struct sample *packed_sample_open(struct packed_sample *packed)
{
	const struct frame **frames = (void *)(packed + 1);
	struct annotation *notes = (void *)(frames + packed->stack.depth);
	struct sample_request *request = (void *)(notes + packed->sample.annotation_count);
	const char *text = (const char *)(packed->sample.request ? request + 1 : request);
	for (size_t i = 0; packed->sample.request && i < REQUEST_PART_COUNT; i++) {
		packed->sample.request = request;
		request->parts[i].data = text;
		text += request->parts[i].len;
	}
	for (size_t i = 0; i < packed->sample.annotation_count; i++) {
		notes[i].key.data = text;
		notes[i].value.data = text + notes[i].key.len;
		text += notes[i].key.len + notes[i].value.len;
	}
	packed->stack.frames = frames;
	packed->sample.stack = &packed->stack;
	packed->sample.annotations = notes;
	return &packed->sample;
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
	for (size_t i = 0; sample->request && i < REQUEST_PART_COUNT; i++)
		buffer_add_str(buffer, sample->request->parts[i]);
	for (size_t i = 0; i < sample->annotation_count; i++) {
		buffer_add_str(buffer, sample->annotations[i].key);
		buffer_add_str(buffer, sample->annotations[i].value);
	}
	buffer_add(buffer, padding, -buffer->len % sizeof(padding));
	((struct packed_sample *)(void *)(buffer->data + start))->size = buffer->len - start;
}
