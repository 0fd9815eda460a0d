// Keeps --weight=memory right where samples are left out.
//
// A reader would charge a sample with all the growth since the last one that was kept. Where that
// is not the sample's own growth, it gets an annotation that says what is.
#pragma once

#include "libcommon/trace/annotation.h"
#include "libcommon/trace/weight.h"

// All zeros has seen no sample.
struct growth_keeper {
	struct memory_growth input;
	struct memory_growth output;
	struct sample sample;
	struct annotation_list annotations;
	struct buffer value;
};

// Call it for every sample read. `*kept` is what is to be written for it, or NULL. It may be
// pointed at a copy that lasts until the next call, and stands for only the first of its samples.
bool growth_keep(struct growth_keeper *keeper, const struct sample *source,
                 const struct sample **kept, struct error *err);

void growth_keeper_free(struct growth_keeper *keeper);
