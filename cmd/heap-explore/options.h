// heap-explore's command line.
#pragma once

#include "libcommon/base/path_map.h"
#include "libcommon/heap/graph/graph.h"

struct options {
	const char *input_path;
	const char *bus_url;     // or NULL
	bool is_bus_inherited;   // the URL is from the environment
	const char *keymap_path; // or NULL
	struct path_maps maps;
	node_id node; // or NODE_NONE
	bool has_address;
	uint64_t address;
};

struct options parse_options(int argc, char **argv);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)
