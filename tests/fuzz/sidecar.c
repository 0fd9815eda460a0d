// heap-sidecar's requests.

#include "cmd/heap-sidecar/request.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	AUTO(request_free) struct dump_request request = {0};
	const struct limit_error *limit = &request.limit_error;
	if (!request_parse(fuzz_str(data, size), &request, &err))
		return 0;
	fuzz_accepted++;
	FUZZ_CHECK(request.tid >= 0 && memchr(limit->file, '\0', sizeof(limit->file)));
	return 0;
}
