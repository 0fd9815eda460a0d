// .rmem, and heap-report's findings on whatever is accepted.

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(graph_free) struct graph *graph = fuzz_open_graph(fuzz_str(data, size));
	if (graph)
		fuzz_graph(graph);
	return 0;
}
