// Writes an .rdump of version 3, with our trailer, from start to end without seeking.
#pragma once

#include "formats/rdump.h"
#include "libcommon/base/atomic_output.h"
#include "libcommon/base/progress.h"
#include "libcommon/space/snapshot.h"

// `progress` advances by the bytes of the regions. The output is left to be committed.
bool rdump_write(const struct rdump_facts *facts, const struct snapshot *snapshot,
                 struct atomic_output *out, struct progress *progress, struct error *err);
