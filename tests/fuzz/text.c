// phpspy's text and its dialects, gzipped or not.

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_trace(fuzz_file(fuzz_str(data, size)));
	return 0;
}
