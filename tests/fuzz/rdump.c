// The container of .rdump. The target "heap" has what is inside.

#include "formats/heap/rdump_tracking.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	AUTO(rdump_close) struct rdump *dump = rdump_open(fuzz_file(fuzz_str(data, size)), &err);
	if (dump)
		fuzz_snapshot(dump->space);
	// Few inputs would get past the checksum, so the allocations are also read by themselves.
	AUTO(tracking_free) struct tracking tracking = {0};
	rdump_tracking_decode(fuzz_str(data, size), &tracking, &err);
	return 0;
}
