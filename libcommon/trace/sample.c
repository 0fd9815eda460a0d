#include "libcommon/trace/sample.h"

struct sample sample_of_record(const struct record *record)
{
	static const struct stack no_frames;
	return (struct sample){.stack = &no_frames, .record = record};
}
