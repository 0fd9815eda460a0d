// The heap walk, on a real process's memory. The input chooses words that are not zero, and
// damages them. Whatever comes out must be a sound graph.

#include "libcommon/base/alloc.h"
#include "libcommon/space/snapshot.h"
#include "tests/fuzz/support/fuzz.h"

enum {
	MAX_CHANGES = 4096,
};

static struct snapshot memory;
static uint64_t **words;
static size_t word_count;

// Each region gets an allocation of its own, so that a sanitizer sees a read past its end.
static void copy_memory(void)
{
	struct error err = {0};
	struct space *space = fuzz_dump()->space;
	FUZZ_CHECK(space_list_mappings(space, &memory.mappings, &err));
	size_t capacity = 0;
	for (size_t i = 0; i < space->region_count; i++) {
		struct region region = space->regions[i];
		uint64_t *copy = memcpy(xcalloc(region.size, 1), region.bytes, region.size);
		region.bytes = (const char *)copy;
		snapshot_add_region(&memory, region);
		RESERVE(words, capacity, word_count + region.size / 8);
		for (uint64_t *word = copy; word < copy + region.size / 8; word++)
			if (*word)
				words[word_count++] = word;
	}
	snapshot_seal(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!words)
		copy_memory();
	FUZZ_CHECK(word_count > 0);

	static struct change {
		uint64_t *word;
		uint64_t old;
	} changes[MAX_CHANGES];
	size_t count = 0;
	for (struct byte_reader input = {.rest = fuzz_str(data, size)};
	     input.rest.len > 0 && input.fault == BYTES_OK && count < MAX_CHANGES; count++) {
		const uint64_t place = bytes_fixed(&input, 3);
		uint64_t *word = words[place % word_count];
		const uint64_t other = *words[(place + bytes_fixed(&input, 1) - 128) % word_count];
		changes[count] = (struct change){word, *word};
		*word = fuzz_damage(&input, *word, other);
	}

	const struct interpreter php = fuzz_interpreter(&memory.space);
	fuzz_heap(&php);
	while (count-- > 0)
		*changes[count].word = changes[count].old;
	return 0;
}
