// Finds the file that holds the symbols of a stripped one. Only on disk, never over the network.
#pragma once

#include <gelf.h>
#include <sys/types.h>

#include "libcommon/base/str.h"

// A descriptor, or -1. It looks by build id and then by .gnu_debuglink, under the root of the
// process `pid` and then under ours. `path` is that of `elf`.
int debug_file_open(Elf *elf, const char *path, pid_t pid);

// The contents of the section with that name; empty if there is none. `header` may be NULL.
struct str elf_named_section(Elf *elf, const char *name, GElf_Shdr *header);

// All zeros if the file has no bytes for that address.
GElf_Phdr elf_segment_of(Elf *elf, uint64_t addr);

// Where in the file those bytes are, or 0.
uint64_t elf_offset_of(Elf *elf, uint64_t addr);
