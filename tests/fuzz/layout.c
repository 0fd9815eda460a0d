// Layout tables. One that is accepted must be safe to read a stack with.

#include "libcommon/zend/layout/layout_file.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	AUTO(arena_free) struct arena arena = {0};
	struct interpreter php = fuzz_interpreter(fuzz_dump()->space);
	php.layout = layout_load(fuzz_file(fuzz_str(data, size)), &arena, &err);
	if (!php.layout)
		return 0;
	fuzz_stack(&php);
	fuzz_heap(&php);
	return 0;
}
