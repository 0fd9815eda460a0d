// Where a call is made, as a sample in it would have it: a template is found as soon as a call is
// seen in it, while its process is still there to ask.
#pragma once

#include "libcommon/kernel/exact/stack_places.h"
#include "libcommon/target/target.h"

// Set the first two; zeros do for the rest.
struct call_placer {
	struct template_cache *templates;
	bool shares_our_files; // as a launched command does
	struct attach_memory memory;
};

// One of the place's frames, still with the names of its compiled code.
const struct frame *call_place_choose(struct call_placer *placer, const struct stack_place *place,
                                      pid_t pid);

void call_placer_free(struct call_placer *placer);
