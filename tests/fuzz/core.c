// ELF cores, and the search for PHP in their memory. No file that a core names is opened.

#include "formats/core_parser.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	struct core core = {.name = "core"};
	AUTO(snapshot_free) struct snapshot snapshot = {0};
	if (!core_parse(fuzz_str(data, size), &core, &snapshot, &err))
		return 0;
	fuzz_snapshot(&snapshot.space);
	const struct interpreter_hints hints = {0};
	struct interpreter php = {0};
	if (interpreter_locate(&snapshot.space, &hints, &php, &err) && !php.is_thread_safe)
		interpreter_identify(&php, &hints, &err);
	return 0;
}
