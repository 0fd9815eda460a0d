// The command line of rbt-explore.
#pragma once

#include "formats/profile_input.h"
#include "libcommon/base/path_map.h"
#include "libcommon/trace/trace_store.h"

struct options {
	struct profile_options common;
	struct path_maps path_maps;
	const char *narrowings[FACET_COUNT]; // NULL for all
	const char *keymap;
	bool diagnose;
};

struct options options_parse(int argc, char **argv);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)
