// The request that a sample was taken in.
#pragma once

#include <stdint.h>

#include "libcommon/base/str.h"

enum request_part {
	REQUEST_URI,
	REQUEST_PATH,
	REQUEST_QUERY,
	REQUEST_COOKIE,
	REQUEST_PART_COUNT,
};

struct sample_request {
	struct str parts[REQUEST_PART_COUNT]; // empty without `has_part`
	bool has_part[REQUEST_PART_COUNT];
	bool has_start;
	int64_t start_us; // Unix time, or 0 if PHP has not noted it
};
