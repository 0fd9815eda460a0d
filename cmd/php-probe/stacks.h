// A call's stack as a text sample.
#pragma once

#include <sys/types.h>

#include "formats/text/text_writer.h"
#include "libcommon/kernel/function_table.h"
#include "libcommon/trace/stack.h"

#define FRAME_DETACHED                                         \
	((struct frame){.function = STR("<partial:detached>"), \
	                .file = STR("<unknown>"),              \
	                .line = FRAME_NO_LINE})

// All zeros is ready for use.
struct stack_writer {
	struct frame_table frames;
	struct frame_list list;
	struct text_writer text;
};

// Adds nothing, and is false, if a name in it is not among the functions. `pid` is 0 to leave that
// out.
bool stack_writer_add(struct stack_writer *writer, const struct function_table *functions,
                      const struct stack_record *record, size_t size, pid_t pid,
                      struct buffer *out);

// A sample that says that the process's later calls are missing. A comment would not outlast
// rbt-encode.
void stack_writer_add_detached(struct stack_writer *writer, pid_t pid, struct buffer *out);

void stack_writer_free(struct stack_writer *writer);
