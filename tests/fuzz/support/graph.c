#include <xxhash.h>

#include "formats/heap/rmem.h"
#include "formats/heap/rmem_layout.h"
#include "libcommon/heap/findings/findings.h"
#include "tests/fuzz/support/fuzz.h"

struct graph *fuzz_open_graph(struct str rmem)
{
	if (rmem.len <= RMEM_CHECKSUM_SIZE)
		return NULL;
	AUTO(buffer_free) struct buffer file = {0};
	buffer_add(&file, rmem.data, rmem.len - RMEM_CHECKSUM_SIZE);
	const XXH64_hash_t sum = XXH3_64bits(file.data, file.len);
	buffer_add(&file, &sum, sizeof(sum));
	struct error err = {0};
	return rmem_open(fuzz_file(buffer_str(&file)), &err);
}

void fuzz_graph(const struct graph *graph)
{
	fuzz_accepted++;
	AUTO(analyses_free) struct analyses analyses = analyses_make(&graph, 1);
	AUTO(findings_free) struct findings findings = findings_find(&analyses.of[0]);
	AUTO(buffer_free) struct buffer out = {0};
	struct text_page page = text_page_for(&out, -1);
	for (size_t i = 0; i < findings.count; i++) {
		finding_add_text(&page, findings.items[i], true);
		finding_add_json(&(struct json_writer){.out = &out}, findings.items[i]);
	}
	FUZZ_CHECK(out.len == 0 || !memchr(out.data, '\033', out.len));
}
