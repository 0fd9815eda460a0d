// Every query: its name, what it takes, and a description for whoever has no manual at hand.
#pragma once

#include "libcommon/heap/query/answers.h"

enum query_audience {
	FOR_ALL,  // documented, and offered over HTTP and MCP
	FOR_PAGE, // the heap page's own, which may change with it; listed nowhere
};

struct query_spec {
	const char *name;
	answer_function *answer;
	struct signature signature;
	size_t default_limit;
	const char *description;
	enum node_set set; // what answer_node_set() lists
	enum query_audience audience;
};

// It ends with one that has no name.
extern const struct query_spec catalog[];

// NULL if there is none.
const struct query_spec *catalog_find(struct str name, enum query_audience audience);

// The arguments as a JSON Schema.
void signature_add_schema(struct json_writer *json, const char *key, struct signature signature);
