#include "cmd/rbt-filter/frame_editor.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/frame_pattern.h"

#define CLOSURE_PLACE STR("{closure:")

// Replaces the start of the path that begins `offset` bytes into the text.
static struct str map_path(struct frame_editor *editor, struct str text, size_t offset,
                           struct buffer *out)
{
	for (size_t i = 0; i < editor->map_count; i++) {
		struct path_map *map = &editor->maps[i];
		struct str rest = scan_skip(text, offset);
		if (rest.len == 0 || !scan_prefix(&rest, map->from) ||
		    (rest.len > 0 && rest.data[0] != '/'))
			continue;
		map->was_used = true;
		out->len = 0;
		buffer_add(out, text.data, offset);
		buffer_add_str(out, map->to);
		buffer_add_str(out, rest);
		return buffer_str(out);
	}
	return text;
}

static struct frame map_frame(struct frame_editor *editor, const struct frame *frame)
{
	struct frame mapped = *frame;
	mapped.file = map_path(editor, frame->file, 0, &editor->scratch_file);
	// PHP 8.4 names a closure at the top level after its file.
	struct str before;
	struct str place;
	if (scan_split_last(frame->function, CLOSURE_PLACE, &before, &place))
		mapped.function = map_path(editor, frame->function, frame->function.len - place.len,
		                           &editor->scratch_name);
	return mapped;
}

static bool test(struct pattern *pattern, const struct frame *frame, bool *matches,
                 struct error *err)
{
	return !pattern || frame_pattern_test(pattern, frame, matches, err);
}

// The result lasts until the next call.
static const struct edited_frame *edit_frame(struct frame_editor *editor, const struct frame *frame,
                                             struct error *err)
{
	const uint32_t known = id_cache_get(&editor->frame_places, frame->id);
	if (known != ID_CACHE_MISS)
		return &editor->edited_frames[known];

	struct edited_frame edited = {0};
	bool is_hidden = false;
	if (!test(editor->hide, frame, &is_hidden, err) ||
	    !test(editor->match, frame, &edited.matches, err) ||
	    !test(editor->exclude, frame, &edited.excludes, err))
		return NULL;
	if (!is_hidden) {
		const struct frame mapped = map_frame(editor, frame);
		edited.frame = frame_table_intern(&editor->frames, &mapped);
	}

	RESERVE(editor->edited_frames, editor->frame_capacity, editor->frame_count + 1);
	id_cache_put(&editor->frame_places, frame->id, (uint32_t)editor->frame_count);
	editor->edited_frames[editor->frame_count] = edited;
	return &editor->edited_frames[editor->frame_count++];
}

static bool edit_stack(struct frame_editor *editor, const struct stack *stack,
                       const struct stack **edited, struct error *err)
{
	const uint32_t known = id_cache_get(&editor->stack_places, stack->id);
	if (known != ID_CACHE_MISS) {
		*edited = editor->edited_stacks[known];
		return true;
	}

	struct frame_list *kept = &editor->scratch_frames;
	kept->depth = 0;
	RESERVE(kept->frames, kept->capacity, stack->depth);
	bool matches = !editor->match;
	bool excludes = false;
	for (uint32_t depth = 0; depth < stack->depth; depth++) {
		const struct edited_frame *frame = edit_frame(editor, stack->frames[depth], err);
		if (!frame)
			return false;
		matches |= frame->matches;
		excludes |= frame->excludes;
		if (frame->frame)
			frame_list_add(kept, frame->frame);
	}
	*edited = matches && !excludes
	                  ? stack_table_intern(&editor->stacks, kept->frames, kept->depth)
	                  : NULL;
	RESERVE(editor->edited_stacks, editor->stack_capacity, editor->stack_count + 1);
	id_cache_put(&editor->stack_places, stack->id, (uint32_t)editor->stack_count);
	editor->edited_stacks[editor->stack_count++] = *edited;
	return true;
}

static bool is_hidden(const struct frame_editor *editor, const struct frame *frame)
{
	return !editor->edited_frames[id_cache_get(&editor->frame_places, frame->id)].frame;
}

// An annotation that stood above a hidden frame moves to the nearest caller that is left.
static void move_annotations(struct frame_editor *editor, const struct sample *source)
{
	struct annotation_list *list = &editor->annotations;
	list->count = 0;
	uint32_t depth = 0;
	uint32_t kept = 0; // of the frames inside `depth`
	for (size_t i = 0; i < source->annotation_count; i++) {
		struct annotation annotation = source->annotations[i];
		if (annotation.above_frame > 0) {
			const uint32_t wanted = annotation.above_frame - 1;
			while (depth < wanted)
				kept += !is_hidden(editor, source->stack->frames[depth++]);
			while (depth > wanted)
				kept -= !is_hidden(editor, source->stack->frames[--depth]);
			annotation.above_frame = kept < editor->sample.stack->depth ? kept + 1 : 0;
		}
		annotation_list_add(list, annotation);
	}
	editor->sample.annotations = list->items;
}

static void follow_generation(struct frame_editor *editor, uint64_t generation)
{
	if (editor->generation == generation)
		return;
	editor->generation = generation;
	frame_table_reset(&editor->frames);
	stack_table_free(&editor->stacks);
	id_cache_clear(&editor->frame_places);
	id_cache_clear(&editor->stack_places);
	editor->frame_count = editor->stack_count = 0;
}

bool frame_editor_apply(struct frame_editor *editor, const struct sample **sample,
                        struct error *err)
{
	if (!editor->match && !editor->exclude && !editor->hide && editor->map_count == 0)
		return true;
	const struct sample *source = *sample;
	*sample = NULL;
	follow_generation(editor, source->generation);
	const struct stack *stack;
	if (!edit_stack(editor, source->stack, &stack, err))
		return false;
	if (!stack)
		return true;
	if (stack->depth == 0 && source->stack->depth > 0) {
		editor->emptied += source->count;
		return true;
	}

	editor->sample = *source;
	editor->sample.stack = stack;
	frame_editor_map_call(editor, &editor->sample.call);
	if (stack->depth < source->stack->depth)
		move_annotations(editor, source);
	*sample = &editor->sample;
	return true;
}

void frame_editor_map_call(struct frame_editor *editor, struct call *call)
{
	if (call->kind == CALL_FILE || call->kind == CALL_LOCK || call->kind == CALL_PROCESS ||
	    call->kind == CALL_SOCKET)
		call->target = map_path(editor, call->target, 0, &editor->scratch_target);
}

bool frame_editor_edit_place(struct frame_editor *editor, struct record *record, struct error *err)
{
	struct frame place = {.function = record->texts[RECORD_FUNCTION],
	                      .file = record->texts[RECORD_FILE],
	                      .line = (int64_t)record->numbers[RECORD_LINE]};
	if (place.function.len + place.file.len == 0)
		return true;
	bool is_hidden = false;
	if (!test(editor->hide, &place, &is_hidden, err))
		return false;
	place = is_hidden ? (struct frame){0} : map_frame(editor, &place);
	record->texts[RECORD_FUNCTION] = place.function;
	record->texts[RECORD_FILE] = place.file;
	if (is_hidden)
		record_forget(record, RECORD_LINE);
	return true;
}

void frame_editor_free(struct frame_editor *editor)
{
	pattern_free(editor->match);
	pattern_free(editor->exclude);
	pattern_free(editor->hide);
	free(editor->maps);
	frame_table_free(&editor->frames);
	stack_table_free(&editor->stacks);
	id_cache_free(&editor->frame_places);
	id_cache_free(&editor->stack_places);
	free(editor->edited_frames);
	free(editor->edited_stacks);
	annotation_list_free(&editor->annotations);
	free(editor->scratch_frames.frames);
	buffer_free(&editor->scratch_name);
	buffer_free(&editor->scratch_file);
	buffer_free(&editor->scratch_target);
}
