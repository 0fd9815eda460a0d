// Takes an ELF core apart, without looking at any other file.
#pragma once

#include "formats/heap/core.h"
#include "libcommon/space/snapshot.h"

// Fills the pid and the architecture, and fills and seals the snapshot, which refers to `file`.
// The mappings of one file that follow each other share an inode; inodes count up from 1.
bool core_parse(struct str file, struct core *core, struct snapshot *snapshot, struct error *err);
