// URLs, paths, names and commands, folded.

#include "libcommon/trace/fold_path.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const folds[])(struct str, bool, struct buffer *) = {
		fold_url_path, fold_url, fold_file_path, fold_name, fold_command};
	AUTO(buffer_free) struct buffer folded = {0};
	buffer_add_char(&folded, '>');
	for (size_t i = 0; i < 2 * ARRAY_LENGTH(folds); i++) {
		folded.len = 1;
		folds[i / 2](fuzz_str(data, size), i % 2, &folded);
		FUZZ_CHECK(folded.len >= 1 && folded.len <= 1 + FOLDED_PATH_MAX);
		FUZZ_CHECK(folded.data[0] == '>');
		for (size_t at = 0; at < folded.len; at++)
			FUZZ_CHECK(folded.data[at] >= ' ' && !strchr("?=&@", folded.data[at]));
	}
	fuzz_accepted++;
	return 0;
}
