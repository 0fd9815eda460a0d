// PHP's copy of a request's FastCGI parameters, which is found by its shape.
#pragma once

#include <stdint.h>

enum {
	// In a request, the list of parameters follows an 8 KiB buffer and a 1 KiB hash table. The
	// few fields before those depend on the build.
	LIST_EARLIEST = 9216,
	LIST_CANDIDATES = 32,
	HASH_LISTS = 128,
	URI_HASH_LIST = 35, // that of REQUEST_URI
	PARAMETERS_IN_BLOCK = 128,
	BLOCK_HEADER_SIZE = 16, // its count, and the previous block
	MAX_PARAMETERS = 4096,
};

struct fastcgi_parameter {
	uint32_t hash;
	uint32_t name_len;
	uint64_t name;
	uint32_t value_len;
	uint64_t value; // 0 once it has been removed
	uint64_t next_with_hash;
	uint64_t older;
};
