// Compares the checksum that ends an .rdump or an .rmem, while the caller reads the file.
#pragma once

#include <xxhash.h>

#include "libcommon/base/side_job.h"
#include "libcommon/base/str.h"

struct checksum {
	struct str covered; // the checksum follows it; empty if there is none
	bool is_wrong;      // known after side_job_wait()
	struct side_job job;
};

static inline void checksum_compare(void *context)
{
	struct checksum *checksum = context;
	const struct str bytes = checksum->covered;
	const XXH64_hash_t actual = XXH3_64bits(bytes.data, bytes.len);
	checksum->is_wrong =
		bytes.len > 0 && memcmp(&actual, bytes.data + bytes.len, sizeof(actual)) != 0;
}

static inline void checksum_start(struct checksum *checksum)
{
	side_job_start(&checksum->job, checksum_compare, checksum);
}
