// The callgrind format, which KCachegrind and callgrind_annotate read.
//
// The one event is Samples if all samples weigh the same. Otherwise Microseconds or Bytes comes
// before it, since readers sort by the first.
#pragma once

#include "libcommon/io/output.h"
#include "libcommon/trace/profile.h"

void callgrind_write(const struct profile *profile, struct output *out);

// The same, gathered in memory.
void callgrind_add(const struct profile *profile, struct buffer *out);
