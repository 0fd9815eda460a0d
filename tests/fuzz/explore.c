// The queries and the heap page, on whatever .rmem is accepted.

#include "libcommon/web/heap_page/page.h"
#include "tests/fuzz/support/queries.h"

enum {
	NODES_TRIED = 8,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(graph_free) struct graph *graph = fuzz_open_graph(fuzz_str(data, size));
	if (!graph)
		return 0;
	fuzz_accepted++;
	AUTO(service_free) struct service *service = service_new(graph, &fuzz_service);
	static const char *const requests[] = {
		"{}",
		"{\"class\": \"Order\"}",
		"{\"pattern\": \"e\"}",
		"{\"text\": \"e\"}",
		"{\"key\": \"0.0\"}",
		"{\"key\": \"0\", \"node_ids\": [0, 1]}",
		"{\"name\": \"orders\"}",
	};
	for (size_t i = 0; i < ARRAY_LENGTH(requests); i++)
		fuzz_every_query(service, str_from(requests[i]));
	// The stored checksum is not used otherwise.
	for (uint64_t i = 0; i < NODES_TRIED; i++) {
		char request[64];
		snprintf(request, sizeof(request), "{\"node_id\": %u}",
		         (unsigned)(data[size - 1 - i] * i * i % graph->node_count));
		fuzz_every_query(service, str_from(request));
	}

	AUTO(buffer_free) struct buffer page = {0};
	heap_page_add(&page, service_items(service), &service->findings,
	              &(struct heap_page_options){.title = STR("heap")});
	return 0;
}
