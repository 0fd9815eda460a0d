#include "libcommon/trace/last_samples.h"

#include "libcommon/trace/stack.h"

struct kept_entry {
	struct last_sample kept;
	uint32_t stack_id; // until `kept` has a stack
	struct stack stack;
	struct frame_list frames;
	struct annotation_list annotations;
	struct buffer text; // a list's own arena would cost a whole block for every entry
};

static struct kept_entry *next_entry(struct last_samples *tail)
{
	if (tail->count < tail->limit) {
		RESERVE(tail->ring, tail->capacity, tail->count + 1);
		return tail->ring[tail->count++] = xcalloc(1, sizeof(struct kept_entry));
	}
	struct kept_entry *entry = tail->ring[tail->oldest];
	tail->oldest = (tail->oldest + 1) % tail->count;
	return entry;
}

// The buffer has the room already, so earlier copies stay where they are.
static struct str copy_text(struct buffer *text, struct str original)
{
	const struct str copy = {text->data + text->len, original.len};
	buffer_add_str(text, original);
	return copy;
}

static void copy_strings(struct kept_entry *entry, const struct sample *sample)
{
	size_t size = sample->other_clock.len + sample->served.route.len + sample->call.target.len;
	for (size_t i = 0; i < sample->annotation_count; i++)
		size += sample->annotations[i].key.len + sample->annotations[i].value.len;
	entry->text.len = 0;
	buffer_reserve(&entry->text, size);

	entry->annotations.count = 0;
	for (size_t i = 0; i < sample->annotation_count; i++) {
		struct annotation copy = {
			.key = copy_text(&entry->text, sample->annotations[i].key)};
		copy.value = copy_text(&entry->text, sample->annotations[i].value);
		annotation_list_add(&entry->annotations, copy);
	}
	entry->kept.sample.annotations = entry->annotations.items;
	entry->kept.sample.other_clock = copy_text(&entry->text, sample->other_clock);
	entry->kept.sample.served.route = copy_text(&entry->text, sample->served.route);
	entry->kept.sample.call.target = copy_text(&entry->text, sample->call.target);
}

void last_samples_add(struct last_samples *tail, const struct sample *sample, uint32_t stack_id)
{
	struct kept_entry *entry = next_entry(tail);
	entry->stack_id = stack_id;
	entry->kept.sample = *sample;
	entry->kept.sample.stack = NULL;
	entry->kept.sample.metadata_count = 0;
	entry->kept.sample.request = NULL;
	copy_strings(entry, sample);
}

static void fetch_frames(struct kept_entry *entry, const struct profile *profile,
                         struct frame_rows rows, size_t max_depth)
{
	const struct profile_stack stack = profile_stack(profile, entry->stack_id);
	const size_t depth = max_depth > 0 ? MIN(stack.depth, max_depth) : stack.depth;
	struct frame_list *list = &entry->frames;
	for (list->depth = 0; list->depth < depth;)
		frame_list_add(
			list,
			profile->frames.by_id[frame_rows_get(rows, stack.frames[list->depth])]);
	entry->stack = (struct stack){.frames = list->frames, .depth = (uint32_t)depth};
	entry->kept.sample.stack = &entry->stack;
	entry->kept.full_depth = (uint32_t)stack.depth;
}

void last_samples_settle(struct last_samples *tail, const struct profile *profile,
                         struct frame_rows rows)
{
	for (size_t i = 0; i < tail->count; i++)
		if (!tail->ring[i]->kept.sample.stack)
			fetch_frames(tail->ring[i], profile, rows, tail->max_depth);
}

const struct last_sample **last_samples_list(const struct last_samples *tail, size_t *count)
{
	const struct last_sample **list = xcalloc(tail->limit, sizeof(*list));
	size_t start = tail->limit;
	for (size_t i = tail->count; i-- > 0;) {
		const struct last_sample *kept =
			&tail->ring[(tail->oldest + i) % tail->count]->kept;
		for (uint64_t copy = 0; copy < kept->sample.count && start > 0; copy++)
			list[--start] = kept;
	}
	*count = tail->limit - start;
	return memmove(list, list + start, *count * sizeof(*list));
}

void last_samples_free(struct last_samples *tail)
{
	for (size_t i = 0; i < tail->count; i++) {
		struct kept_entry *entry = tail->ring[i];
		free(entry->frames.frames);
		annotation_list_free(&entry->annotations);
		buffer_free(&entry->text);
		free(entry);
	}
	free(tail->ring);
}
