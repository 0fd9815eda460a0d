#include "libcommon/trace/weight.h"

#include "libcommon/base/scan.h"

bool sample_read_bytes(const struct sample *sample, struct sample_bytes *bytes, struct error *err)
{
	for (size_t i = sample->annotation_count; i-- > 0;) {
		const struct annotation *annotation = &sample->annotations[i];
		bytes->is_live = str_equal(annotation->key, LIVE_BYTES_KEY);
		if ((bytes->is_live || str_equal(annotation->key, BYTES_KEY)) &&
		    scan_whole_number(annotation->value, &bytes->size))
			return true;
	}
	return error_set(err, "a sample has '# clock = bytes', but no whole number in '# bytes' or "
	                      "'# live_bytes'; record it again with php-probe --allocs");
}

bool weight_check(enum weight_kind wanted, const struct sample *sample, struct error *err)
{
	if (wanted == WEIGHT_MEMORY && sample->unit != UNIT_BYTES)
		return error_set(err, "--weight=memory: the trace does not say what each stack "
		                      "allocated; record one that does with php-probe --allocs, or "
		                      "--allocs=live for what is still held");
	return wanted != WEIGHT_TIME || sample->unit != UNIT_BYTES ||
	       error_set(err, "--weight=time: the trace is of allocations and has no time; leave "
	                      "that out, or record time with php-stackwalk");
}
