// A Blade view, a NUL, and its compiled file.

#include "libcommon/target/templates/blade.h"
#include "libcommon/base/scan.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct str compiled = fuzz_str(data, size);
	const struct str view = scan_field(&compiled, STR("\0"));
	AUTO(template_release) struct template *template = template_new();
	blade_match_lines(view, compiled, template);
	int64_t view_lines = 1;
	for (size_t i = 0; i < view.len; i++)
		view_lines += view.data[i] == '\n';
	for (uint32_t line = 0; line <= template->last_line; line++)
		FUZZ_CHECK(template_line(template, line) <= view_lines);
	FUZZ_CHECK(template_line(template, template->last_line + 1) < 0);
	fuzz_accepted += template->lines.count > 0;
	return 0;
}
