// speedscope's JSON, with profiles of the type "sampled".
#pragma once

#include "libcommon/io/output.h"
#include "libcommon/trace/timeline.h"

// Writes a profile for each track. If the timeline is empty, writes one profile that
// has each stack once.
void speedscope_write(const struct profile *profile, const struct timeline *timeline,
                      struct str title, struct output *out);
