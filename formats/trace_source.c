#include "formats/trace_source.h"

static size_t bytes_in_use(const struct trace_source *source)
{
	return frame_table_bytes(&source->frames) + stack_table_bytes(&source->stacks) +
	       source->cache_bytes;
}

bool trace_source_is_full(const struct trace_source *source)
{
	return bytes_in_use(source) >= TRACE_TABLES_FULL;
}

bool trace_source_renew_if_full(struct trace_source *source)
{
	if (!trace_source_is_full(source))
		return false;
	frame_table_reset(&source->frames);
	stack_table_free(&source->stacks);
	source->cache_bytes = 0;
	return true;
}

const struct frame *trace_source_frame(struct trace_source *source, const struct frame *wanted)
{
	const size_t used = MAX(bytes_in_use(source), TRACE_TABLES_FULL);
	return trace_source_allows_size(source, used - TRACE_TABLES_FULL)
	               ? frame_table_intern(&source->frames, wanted)
	               : NULL;
}

bool trace_source_allows_depth(struct trace_source *source, uint64_t depth)
{
	return depth <= SAMPLE_MAX_DEPTH ||
	       input_fail(source->input, "a stack is deeper than the limit of %d frames",
	                  SAMPLE_MAX_DEPTH);
}

bool trace_source_allows_size(struct trace_source *source, size_t size)
{
	return size <= (size_t)TRACE_MAX_SAMPLE_MIB << 20 ||
	       input_fail(source->input, "a sample is larger than the limit of %d MiB",
	                  TRACE_MAX_SAMPLE_MIB);
}
