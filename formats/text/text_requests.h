// The comments that tell a sample's request and call, and those that make up a record.
#pragma once

#include "libcommon/trace/annotation.h"
#include "libcommon/trace/record.h"

#define TEXT_RECORD_KEY STR("record")

typedef void text_comment_fn(void *context, struct str key, struct str value);

// Hands over each comment, in order. The values last only for that call.
void text_requests_spell(const struct sample *sample, struct buffer *scratch, text_comment_fn *add,
                         void *context);

// Sets the sample's request and call from the comments, and takes those out of the list. One that
// is not well formed stays, since a user may have added it under the same key.
void text_requests_parse(struct annotation_list *comments, struct sample *sample);

// RECORD_KIND_COUNT for any other name.
enum record_kind text_record_kind(struct str name);

// The first comment has the kind. Those that it does not know are of a later release.
void text_record_parse(const struct annotation_list *comments, struct record *record);
