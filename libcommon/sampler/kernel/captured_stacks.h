// Turns what the kernel has captured into frames that a stack reader can take. All threads share
// one, since a function's id stands for its names, whichever process has it.
#pragma once

#include "libcommon/kernel/sampling/shared.h"
#include "libcommon/zend/stack/stack_reader.h"

struct captured_stacks *captured_stacks_new(struct frame_table *frames, struct frame_naming naming);
void captured_stacks_free(struct captured_stacks *stacks);

// What the kernel needs to know of that PHP. False if some offset is too large for it.
bool captured_stacks_describe(const struct layout *layout, struct capture_layout *described);

// Returns false when there are too many. The caller must then have the ids changed: those so far
// stay known only until the next time.
bool captured_stacks_learn(struct captured_stacks *stacks, const struct captured_function *record);

// Has the reader take a sample that is whole or cut. False if that has an id which is not known.
bool captured_stacks_resolve(struct captured_stacks *stacks, const struct interpreter *php,
                             const struct captured_sample *sample, struct stack_reader *reader);
