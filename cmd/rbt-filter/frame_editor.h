// Choosing samples by their frames, hiding frames, and mapping their paths.
//
// Each distinct frame and stack is examined once, and forgotten when its source forgets it.
#pragma once

#include "libcommon/base/id_cache.h"
#include "libcommon/base/pattern.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/trace/record.h"
#include "libcommon/trace/stack.h"

// Neither ends in a slash, so the root is empty.
struct path_map {
	struct str from;
	struct str to;
	bool was_used;
};

struct edited_frame {
	const struct frame *frame; // NULL if it is hidden
	bool matches;
	bool excludes;
};

// Set the patterns and maps that are wanted, and leave the rest zero.
struct frame_editor {
	struct pattern *match;
	struct pattern *exclude;
	struct pattern *hide;
	struct path_map *maps;
	size_t map_count;

	uint64_t emptied; // samples left out because all their frames were hidden

	uint64_t generation;
	struct frame_table frames;
	struct stack_table stacks;
	struct id_cache frame_places; // in `edited_frames`, by the source's id
	struct edited_frame *edited_frames;
	size_t frame_count;
	size_t frame_capacity;
	struct id_cache stack_places;       // in `edited_stacks`, by the source's id
	const struct stack **edited_stacks; // NULL for one that is left out
	size_t stack_count;
	size_t stack_capacity;

	struct sample sample;
	struct annotation_list annotations;
	struct frame_list scratch_frames;
	struct buffer scratch_name;
	struct buffer scratch_file;
	struct buffer scratch_target;
};

// Points `*sample` at the edited one, which lasts until the next call, or at NULL.
bool frame_editor_apply(struct frame_editor *editor, const struct sample **sample,
                        struct error *err);

// These are for a record. What they change lasts until the next call of any.

// Maps a target that is a path.
void frame_editor_map_call(struct frame_editor *editor, struct call *call);

// Maps the function and file, or removes them if they are hidden.
bool frame_editor_edit_place(struct frame_editor *editor, struct record *record, struct error *err);

void frame_editor_free(struct frame_editor *editor);
