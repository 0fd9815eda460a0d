#include "libcommon/native/function_index.h"

#include "libcommon/base/scan.h"
#include "libcommon/base/sorted.h"
#include "libcommon/native/debug_file.h"
#include "libcommon/space/space.h"

enum {
	HEADER_BYTES = 12,
	ROW_BYTES = 8,
};

struct index_row {
	uint64_t start;
	int32_t entry;
};

struct function_index function_index_read(Elf *elf)
{
	GElf_Shdr header;
	const struct str section = elf_named_section(elf, ".eh_frame_hdr", &header);
	// The version, and the encodings that every linker uses.
	if (section.len < HEADER_BYTES || !str_starts_with(section, STR("\x01\x1b\x03\x3b")))
		return (struct function_index){0};
	return (struct function_index){scan_skip(section, HEADER_BYTES), header.sh_addr};
}

static struct index_row row_at(const struct function_index *index, size_t number)
{
	const char *row = index->rows.data + number * ROW_BYTES;
	return (struct index_row){index->base + (uint64_t)(int32_t)field_u32(row, 0),
	                          (int32_t)field_u32(row, 4)};
}

static size_t count_up_to(const struct function_index *index, uint64_t addr)
{
	return SORTED_COUNT(i, index->rows.len / ROW_BYTES, row_at(index, i).start <= addr);
}

uint64_t function_index_start(const struct function_index *index, uint64_t addr)
{
	const size_t count = count_up_to(index, addr);
	return count > 0 ? row_at(index, count - 1).start : 0;
}

uint64_t function_index_next_start(const struct function_index *index, uint64_t addr)
{
	const size_t count = count_up_to(index, addr);
	return count < index->rows.len / ROW_BYTES ? row_at(index, count).start : UINT64_MAX;
}

// Its entry is next after the function's own. Unlike a function, it begins with a frame already
// made.
uint64_t function_index_cold_part(const struct function_index *index, struct cfi *cfi,
                                  uint64_t start)
{
	const size_t count = count_up_to(index, start);
	if (count == 0)
		return 0;
	const int32_t entry = row_at(index, count - 1).entry;
	struct index_row next = {.entry = INT32_MAX};
	for (size_t i = 0; i < index->rows.len / ROW_BYTES; i++) {
		const struct index_row row = row_at(index, i);
		if (row.entry > entry && row.entry < next.entry)
			next = row;
	}
	struct unwind_rule rule;
	const bool has_frame = cfi_find_rule(cfi, next.start, &rule) &&
	                       rule.cfa.offset > (int32_t)sizeof(remote_addr);
	return has_frame ? next.start : 0;
}
