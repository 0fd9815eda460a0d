// From when to when each host was recorded, which tells the requests that the edges have cut.
#pragma once

#include "libcommon/base/string_table.h"
#include "libcommon/trace/sample.h"

// One host's samples and records, with no break between them.
struct recording {
	struct str host;
	uint32_t host_id;
	bool has_times;
	bool is_whole; // of a launched command, until its end
	uint64_t first_us;
	uint64_t last_us;
	uint64_t input; // the last one that it was in
};

// All zeros has none.
struct recordings {
	struct recording **items;
	size_t count;
	size_t capacity;
	struct string_table hosts;
	struct recording **latest; // by host id
	size_t latest_capacity;
	struct recording *current;
	uint64_t input; // the caller counts them
};

// The sample's recording, which lasts and now reaches to the sample's time.
struct recording *recordings_note(struct recordings *recordings, const struct sample *sample);

// For how long any host was recorded.
uint64_t recordings_span_us(struct recordings *recordings);

void recordings_free(struct recordings *recordings);
