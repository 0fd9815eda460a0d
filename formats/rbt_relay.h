// Copies a command's inputs to one .rbt output as they arrive, editing the samples on the way.
#pragma once

#include "formats/trace_input.h"

// Points `*sample` at what to write in its place, or at NULL to leave it out. If that
// has a smaller count, the rest are offered again.
typedef bool rbt_relay_edit(void *context, const struct sample **sample, struct error *err);

// `edit` may be NULL. Ends as trace_pump() does.
int rbt_relay(const struct trace_input_options *options, rbt_relay_edit *edit, void *context);
