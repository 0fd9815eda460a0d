// Writes an .rdump of version 3, with our trailer, from start to end without seeking.
#pragma once

#include "formats/heap/rdump.h"
#include "libcommon/cli/progress.h"
#include "libcommon/io/output.h"
#include "libcommon/io/spool.h"
#include "libcommon/space/snapshot.h"

// `progress` advances by the bytes of the regions. The output is left to be committed.
bool rdump_write(const struct dump_facts *facts, const struct snapshot *snapshot,
                 struct output *out, struct progress *progress, struct error *err);

// Writes it into the spool, whole or not at all, and leaves its path in `path`.
bool rdump_save(const struct dump_facts *facts, const struct snapshot *snapshot,
                const struct spool *spool, const struct spool_name *name, struct buffer *path,
                struct error *err);
