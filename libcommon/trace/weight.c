#include "libcommon/trace/weight.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/annotation.h"

enum {
	MAX_PROCESS_MIB = 512,
};

bool memory_gauge_read(struct memory_gauge *gauge, const struct sample *sample, uint64_t *growth,
                       struct error *err)
{
	*growth = 0;
	struct str value;
	uint64_t used;
	if (!sample_lookup(sample, STR("mem"), &gauge->scratch, &value) ||
	    !scan_number(&value, &used))
		return true;

	const size_t known = gauge->processes.count;
	const size_t id = string_table_intern(&gauge->processes,
	                                      sample_process_name(sample, &gauge->scratch));
	RESERVE(gauge->used, gauge->capacity, id + 1);
	if (id < known && used > gauge->used[id])
		*growth = used - gauge->used[id];
	gauge->used[id] = used;
	uint64_t stated;
	if (sample_lookup(sample, MEMORY_GROWTH_KEY, &gauge->scratch, &value) &&
	    scan_whole_number(value, &stated))
		*growth = stated > INT64_MAX / sample->count ? INT64_MAX : stated * sample->count;
	return string_table_bytes(&gauge->processes) <= (size_t)MAX_PROCESS_MIB << 20 ||
	       error_set(err,
	                 "the trace's processes take more than the limit of %d MiB; "
	                 "read a part of it",
	                 MAX_PROCESS_MIB);
}

void memory_gauge_free(struct memory_gauge *gauge)
{
	string_table_free(&gauge->processes);
	free(gauge->used);
	buffer_free(&gauge->scratch);
	*gauge = (struct memory_gauge){0};
}
