// What is read along with a stack: the request, memory usage and variables.
#pragma once

#include "libcommon/profile/annotation.h"
#include "libcommon/zend/stack_reader.h"

// What to read. It does not change, and all targets and threads share it.
struct extras_plan;

// The state for one target, which one thread at a time uses.
struct extras *extras_new(const struct extras_plan *plan, const struct interpreter *php);
void extras_free(struct extras *extras);

// Straight after stack_reader_copy(), while the target holds still. There may be several copies
// for one sample, and the stack may be torn or empty.
void extras_copy(struct extras *extras, const struct stack_reader *reader);

// Once for each sample, after stack_reader_stack(). The list lasts until the next copy.
const struct annotation_list *extras_annotations(struct extras *extras,
                                                 const struct stack_reader *reader);
