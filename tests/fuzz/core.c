// ELF cores. No file that a core names is opened, so PHP is never found in one.

#include "formats/heap/core_parser.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	struct core core = {.name = "core"};
	AUTO(snapshot_free) struct snapshot snapshot = {0};
	if (!core_parse(fuzz_str(data, size), &core, &snapshot, &err))
		return 0;
	fuzz_snapshot(&snapshot.space);
	struct interpreter php;
	FUZZ_CHECK(
		!interpreter_locate(&snapshot.space, &(struct interpreter_hints){0}, &php, &err));
	return 0;
}
