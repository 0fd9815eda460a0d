// What a thread-safe PHP keeps of each thread. It is the same in every version.
#pragma once

#include <stdint.h>

struct tsrm_record {
	uint64_t storage;
	int32_t count;
	uint64_t pthread;
	uint64_t next;
};
