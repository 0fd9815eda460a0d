// The stack reader, the extras and the search for PHP's version, on a real process's memory that
// changes under them. The input says how many words to let through before it damages the next.

#include "tests/fuzz/support/fuzz.h"

struct shifting {
	struct space space;
	struct byte_reader input;
	uint64_t countdown;
	uint64_t earlier[256];
	uint8_t place;
};

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	struct shifting *memory = (struct shifting *)space;
	space_read_spans(fuzz_dump()->space, spans, count);
	for (const struct span *span = spans; span < spans + count; span++) {
		for (size_t at = 0; at + 8 <= span->got && memory->input.rest.len > 0; at += 8) {
			uint64_t word = field_u64(span->into, at);
			memory->earlier[memory->place++] = at > 0 ? word : span->addr;
			if (memory->countdown-- > 0)
				continue;
			const uint8_t back = (uint8_t)bytes_fixed(&memory->input, 1);
			word = fuzz_damage(&memory->input, word,
			                   memory->earlier[(uint8_t)(memory->place - back)]);
			memcpy((char *)span->into + at, &word, sizeof(word));
			memory->countdown = bytes_varint(&memory->input);
		}
	}
}

static bool list_mappings(struct space *space, struct mapping_list *list, struct error *err)
{
	(void)space;
	return space_list_mappings(fuzz_dump()->space, list, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct space_backend backend = {.read_spans = read_spans,
	                                             .list_mappings = list_mappings};
	struct shifting memory = {.space.backend = &backend, .input.rest = fuzz_str(data, size)};
	memory.countdown = bytes_varint(&memory.input);
	struct interpreter php = fuzz_interpreter(&memory.space);
	fuzz_stack(&php);
	// It goes as far as the text of the version, which a dump leaves out.
	interpreter_identify(&php, &(struct interpreter_hints){0}, &(struct error){0});
	return 0;
}
