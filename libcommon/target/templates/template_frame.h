// A frame of compiled code, as a frame of its template.
#pragma once

#include "libcommon/target/templates/template.h"
#include "libcommon/trace/frame.h"

// The class of a frame in a Twig template; empty for any other frame.
struct str template_frame_class(const struct frame *frame);

// Whether its file is named as a compiled view is.
bool template_frame_is_in_view(const struct frame *frame);

// The first line that a closure's name gives; otherwise 0.
int64_t template_frame_closure_line(const struct frame *frame);

// Renames the frame; its texts are then those of `name` and of the template. `first_line` is that
// of its function, or 0. Without `has_lines`, the code may be another version of the template.
void template_frame_rename(struct frame *frame, int64_t first_line, const struct template *template,
                           bool has_lines, struct buffer *name);

// Notes that this template was found running as the code of that frame. Once two versions have
// been noted, the template has no lines.
void template_frame_note(struct template_cache *cache, const struct frame *frame,
                         struct template *template, bool has_lines);

// It stands in until another is noted.
void template_frame_note_provisional(struct template_cache *cache, const struct frame *frame,
                                     struct template *template);

// For a frame that comes without its stack: what was noted, or NULL. Release it. The second passes
// over one that has no name.
struct template *template_frame_find(struct template_cache *cache, const struct frame *frame);
struct template *template_frame_recall(struct template_cache *cache, const struct frame *frame);

// Whether a recalled template's lines held for that process at that real time. They are taken to if
// its file cannot be looked at.
bool template_was_unedited(struct template *template, pid_t pid, int64_t time_ns);
