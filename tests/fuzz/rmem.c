// .rmem, with its checksum put right, and the queries on whatever is accepted.

#include "formats/rmem.h"

#include <xxhash.h>

#include "formats/rmem_layout.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size <= RMEM_CHECKSUM_SIZE)
		return 0;
	AUTO(buffer_free) struct buffer file = {0};
	buffer_add(&file, data, size - RMEM_CHECKSUM_SIZE);
	const XXH64_hash_t sum = XXH3_64bits(file.data, file.len);
	buffer_add(&file, &sum, sizeof(sum));

	struct error err = {0};
	AUTO(graph_free) struct graph *graph = rmem_open(fuzz_file(buffer_str(&file)), &err);
	if (graph)
		fuzz_graph(graph);
	return 0;
}
