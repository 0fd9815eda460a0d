// Samples and frames as JSON: see rbt-decode(1).
#pragma once

#include "libcommon/base/json_writer.h"
#include "libcommon/trace/sample.h"

// Adds a frame's members to the open object. Without `has_place`, it has only as much of its file
// and line as tells its function from others.
void sample_json_add_frame(struct json_writer *json, const struct frame *frame, bool has_place);

// Adds one copy of the sample as an object, whatever its `count`.
void sample_json_add(struct json_writer *json, const struct sample *sample, bool has_places);
