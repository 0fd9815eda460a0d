#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "libcommon/heap/capture/capture.h"
#include "libcommon/io/spool.h"

#define NO_GROUP ((gid_t)-1)

struct options {
	const char *given_socket_path; // or NULL
	char *socket_path;
	gid_t socket_group; // or NO_GROUP
	uint32_t client_share_percent;
	struct spool spool;
	json_t *tags;
	struct capture_options capture;
	int64_t request_timeout_ns;
	int64_t dump_timeout_ns;
	bool is_quiet;
};

// Also sets the program up for messages. Bad usage ends it.
struct options parse_options(int argc, char **argv);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)
