// A library as a process has it in memory: its segments, its build id and what it exports.

#include "libcommon/space/image.h"

#include "libcommon/base/alloc.h"
#include "libcommon/space/loaded_symbols.h"
#include "libcommon/space/snapshot.h"
#include "tests/fuzz/support/fuzz.h"

enum {
	BASE = 0x10000,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t mapped = MAX(size, IMAGE_HEAD_SIZE);
	AUTO(free) char *bytes = memcpy(xcalloc(mapped, 1), data, size);
	const struct mapping mapping = {.start = BASE, .end = BASE + mapped, .inode = 1};
	AUTO(snapshot_free) struct snapshot memory = {0};
	mapping_list_add(&memory.mappings, mapping, STR("/libphp.so"));
	snapshot_add_region(&memory, (struct region){BASE, mapped, bytes});
	snapshot_seal(&memory);

	struct image_head head;
	if (!image_find(&memory.space, &memory.mappings, BASE, &head))
		return 0;
	const struct build_id ids[] = {image_build_id(&head),
	                               image_read_build_id(&memory.space, &head, BASE)};
	for (size_t i = 0; i < ARRAY_LENGTH(ids); i++)
		FUZZ_CHECK(ids[i].text[strspn(ids[i].text, "0123456789abcdef")] == '\0');
	struct symbol symbol = {"executor_globals", 0};
	loaded_symbols_find(&memory.space, &mapping, &symbol, 1);
	fuzz_accepted += symbol.addr && *ids[0].text;
	return 0;
}
