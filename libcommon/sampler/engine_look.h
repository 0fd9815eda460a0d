// An engine's look at what its target is doing. The first of a read gives the sample its state.
#pragma once

#include "libcommon/sampler/engine.h"

// Ends what state_reader_begin() began. The error's code is ESRCH if the target has ended, and
// ENODATA if the tick wants no sample of that state.
bool engine_look(struct engine *engine, struct sighting *seen, struct error *err);
