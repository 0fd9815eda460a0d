// Without libFuzzer, a target runs once on each file that it is given, or after --prefixes on each
// proper prefix of each. It prints how many inputs it ran on, and how many it accepted.

#include "libcommon/base/alloc.h"
#include "libcommon/io/whole_file.h"
#include "tests/fuzz/support/fuzz.h"

// The copy lets a sanitizer see a read past the end.
static void run_on(const char *bytes, size_t len)
{
	AUTO(free) uint8_t *data = xcalloc(len, 1);
	if (len > 0)
		memcpy(data, bytes, len);
	LLVMFuzzerTestOneInput(data, len);
}

int main(int argc, char **argv)
{
	const bool cuts = argc > 1 && strcmp(argv[1], "--prefixes") == 0;
	size_t runs = 0;
	for (int i = 1 + cuts; i < argc; i++) {
		struct error err = {0};
		AUTO(whole_file_close) struct whole_file *file = whole_file_open_raw(argv[i], &err);
		FUZZ_CHECK(file);
		const struct str bytes = file->bytes;
		for (size_t len = cuts ? 0 : bytes.len; len < bytes.len + !cuts; len++, runs++)
			run_on(bytes.data, len);
	}
	printf("%zu %zu\n", runs, fuzz_accepted);
	return EXIT_SUCCESS;
}
