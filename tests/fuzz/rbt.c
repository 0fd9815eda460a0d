// .rbt.

#include "formats/rbt/rbt.h"

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (str_starts_with(fuzz_str(data, size), RBT_MAGIC))
		fuzz_trace(fuzz_file(fuzz_str(data, size)));
	return 0;
}
