// The `preempt` engine's copy: in place if the target is off its CPU, and otherwise from that CPU,
// which the target cannot be using meanwhile.
#pragma once

#include "libcommon/sampler/engine.h"

// The cheap way, for a lone target that is computing on our CPU. If it is false, it has begun a
// look, for preempt_copy().
bool preempt_copy_displaced(struct engine *engine);

// After a look has been begun. Without `copies_first`, it finds where the target is before it
// copies. Fails as engine_look() does, or with EXDEV if one of many must be read from `read->cpu`.
bool preempt_copy(struct engine *engine, bool copies_first, struct stack_read *read,
                  struct error *err);
