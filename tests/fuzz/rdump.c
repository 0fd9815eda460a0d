// The container of .rdump. The target "heap" has what is inside.

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	AUTO(rdump_close) struct rdump *dump = rdump_open(fuzz_file(fuzz_str(data, size)), &err);
	if (dump)
		fuzz_snapshot(dump->space);
	return 0;
}
