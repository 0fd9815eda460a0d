#include "tests/fuzz/support/fuzz.h"

const struct rdump *fuzz_dump(void)
{
	static struct rdump *dump;
	if (!dump) {
		const char *path = getenv("PIPESPY_FUZZ_DUMP");
		struct error err = {0};
		dump = rdump_open(path ? path : "tests/data/version3.rdump.gz", &err);
		FUZZ_CHECK(dump);
	}
	return dump;
}

struct interpreter fuzz_interpreter(struct space *space)
{
	const struct dump_facts *facts = &fuzz_dump()->facts;
	return interpreter_of_dump(space, facts, layout_find(facts->php_major, facts->php_minor));
}

uint64_t fuzz_damage(struct byte_reader *input, uint64_t word, uint64_t other)
{
	const uint64_t how = bytes_fixed(input, 1);
	const uint64_t shift = how / 8 % 8 * 8;
	const uint64_t half = shift & 32;
	switch (how % 8) {
	case 0:
		return 0;
	case 1:
		return other;
	case 2:
		return word + (bytes_fixed(input, 1) - 128) * 8;
	case 3:
		return word ^ bytes_fixed(input, 1) << shift;
	case 4:
		return word | UINT64_C(0xffffffff) << half;
	case 5:
		return (word & ~(UINT64_C(0xffffffff) << half)) | bytes_fixed(input, 1) << half;
	case 6:
		return word ^ bytes_fixed(input, 4) << half;
	default:
		return bytes_fixed(input, 8);
	}
}
