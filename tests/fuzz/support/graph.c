#include "libcommon/findings/findings.h"
#include "libcommon/graph/summary_output.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_graph(const struct graph *graph)
{
	AUTO(surveys_free) struct surveys surveys = surveys_take(&graph, 1);
	AUTO(findings_free) struct findings findings = findings_find(&surveys.of[0]);
	AUTO(buffer_free) struct buffer out = {0};
	struct text_page page = text_page_for(&out, -1);
	for (size_t i = 0; i < findings.count; i++) {
		finding_add_text(&page, findings.items[i], true);
		finding_add_json(&(struct json){.out = &out}, findings.items[i]);
	}
	FUZZ_CHECK(out.len == 0 || !memchr(out.data, '\033', out.len));
}
