// Samples and frames as JSON: see rbt-decode(1).
#pragma once

#include "libcommon/base/json.h"
#include "libcommon/trace/sample.h"

// Adds a frame's members to the open object. Without `has_place`, it has only as much of its file
// and line as tells its function from others.
void sample_json_add_frame(struct json *json, const struct frame *frame, bool has_place);

// Adds one copy of the sample as an object, whatever its `count`.
void sample_json_add(struct json *json, const struct sample *sample, bool has_places);
