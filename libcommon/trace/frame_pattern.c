#include "libcommon/trace/frame_pattern.h"

#include "libcommon/trace/function_name.h"

bool frame_pattern_test(struct pattern *pattern, const struct frame *frame, bool *matches,
                        struct error *err)
{
	AUTO(buffer_free) struct buffer text = {0};
	frame_add_key(frame, &text);
	const size_t ends[] = {frame->function.len, frame->function.len + 1 + frame->file.len,
	                       text.len};
	frame_add_opcode(frame, &text);
	const struct pattern_subject subject = {buffer_str(&text), ends, ARRAY_LENGTH(ends)};
	return pattern_test_parts(pattern, subject, matches, err);
}
