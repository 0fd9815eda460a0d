// heap-serve's command line.
#pragma once

#include "libcommon/bus/url.h"

enum {
	MAX_ALLOWED_HOSTS = 16,
};

struct options {
	const char *input_path;
	union socket_address address; // with port 0 for any that is free
	struct authority allowed_hosts[MAX_ALLOWED_HOSTS];
	size_t allowed_host_count;
};

// Does not return for bad usage, --help or --version.
void parse_options(int argc, char **argv, struct options *opts);
