// What the first page of a 64-bit ELF file says. That page is mapped with the file and is kept in
// cores, so none of this needs the file itself.
#pragma once

#include "libcommon/space/ranges.h"

enum {
	IMAGE_HEAD_SIZE = 4096,
	IMAGE_MAX_BUILD_ID = 64,
};

struct image_head {
	char bytes[IMAGE_HEAD_SIZE];
};

// In hexadecimal; empty if the file has none.
struct build_id {
	char text[2 * IMAGE_MAX_BUILD_ID + 1];
};

// Linkers put it in the first page, but tools such as patchelf move it out of there.
struct build_id image_build_id(const struct image_head *head);

// From wherever it lies in a file that is mapped at `base`.
struct build_id image_read_build_id(struct space *space, const struct image_head *head,
                                    remote_addr base);

// How far the loader moved a file that is mapped at `base` from the addresses that it names.
uint64_t image_load_bias(const struct image_head *head, remote_addr base);

// 0 if it has none.
remote_addr image_dynamic_section(const struct image_head *head, remote_addr base);

// Adds the writable segments of a file that is mapped at `base`, or else the others. Writable
// ones include the bss, and what the loader made read-only after relocating it.
void image_add_segments(const struct image_head *head, remote_addr base, bool writable,
                        struct ranges *into);

// Whether that mapping is the first byte of a library, or of the program, all of whose code may
// have been moved.
bool image_begins_code(const struct mapping_list *list, size_t index);

// The mapping of the first byte of the file that has `addr` in one of its segments, or NULL.
// Fills `head` for that file.
const struct mapping *image_find(struct space *space, const struct mapping_list *list,
                                 remote_addr addr, struct image_head *head);

struct elf_note {
	struct str owner;
	uint32_t type;
	struct str body;
};

// Removes the first note from the contents of a note segment. False if none is whole.
bool elf_note_next(struct str *notes, struct elf_note *note);
