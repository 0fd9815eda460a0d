#include "libcommon/trace/weight.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/annotation.h"

enum {
	MAX_PROCESS_MIB = 512,
};

bool memory_growth_read(struct memory_growth *tracker, const struct sample *sample,
                        uint64_t *growth, struct error *err)
{
	*growth = 0;
	if (!sample->has_memory)
		return true;

	const uint64_t used = sample->memory.used;
	const size_t known = tracker->processes.count;
	const size_t id = string_table_intern(&tracker->processes,
	                                      sample_process_name(sample, &tracker->scratch));
	RESERVE(tracker->used, tracker->capacity, id + 1);
	if (id < known && used > tracker->used[id])
		*growth = used - tracker->used[id];
	tracker->used[id] = used;
	struct str value;
	uint64_t stated;
	if (sample_lookup(sample, MEMORY_GROWTH_KEY, &tracker->scratch, &value) &&
	    scan_whole_number(value, &stated))
		*growth = stated > INT64_MAX / sample->count ? INT64_MAX : stated * sample->count;
	return string_table_bytes(&tracker->processes) <= (size_t)MAX_PROCESS_MIB << 20 ||
	       error_set(err,
	                 "the trace's processes take more than the limit of %d MiB; "
	                 "read a part of it",
	                 MAX_PROCESS_MIB);
}

void memory_growth_free(struct memory_growth *tracker)
{
	string_table_free(&tracker->processes);
	free(tracker->used);
	buffer_free(&tracker->scratch);
	*tracker = (struct memory_growth){0};
}
