// Copies the sound part of each segment of a damaged trace, byte for byte, and says what it skips.
#pragma once

#include "libcommon/io/output.h"

// Set `out` and `keeps_doubtful`, and leave the rest zero.
struct recovery {
	struct output *out;
	bool keeps_doubtful;

	uint64_t kept;     // samples
	uint64_t doubtful; // samples that parse but fail a check, whether kept or not
	uint64_t faults;

	const char *name;
	bool saw_header;
};

// `bytes` are a whole file, gzipped or not. Fails if it is not empty and has no segment.
bool recover_file(struct recovery *recovery, const char *name, struct str bytes, struct error *err);
