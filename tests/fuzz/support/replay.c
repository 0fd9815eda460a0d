// Without libFuzzer, a target runs once on each file that it is given.

#include "libcommon/base/alloc.h"
#include "libcommon/base/whole_file.h"
#include "tests/fuzz/support/fuzz.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct error err = {0};
		AUTO(whole_file_close) struct whole_file *file = whole_file_open_raw(argv[i], &err);
		FUZZ_CHECK(file);
		AUTO(free) uint8_t *data = xcalloc(file->bytes.len, 1);
		if (file->bytes.len > 0)
			memcpy(data, file->bytes.data, file->bytes.len);
		LLVMFuzzerTestOneInput(data, file->bytes.len);
	}
	printf("%d\n", argc - 1);
	return EXIT_SUCCESS;
}
