// Copies a command's inputs to one .rbt output as they arrive, editing the samples on the way.
#pragma once

#include "formats/trace_input.h"

struct rbt_relay;

// Writes, with rbt_relay_write(), whatever is to stand in the place of the samples.
struct rbt_relay_editor {
	bool (*add)(void *context, const struct sample *sample, struct rbt_relay *relay,
	            struct error *err);
	bool (*finish)(void *context, struct rbt_relay *relay, struct error *err);
};

// `editor` may be NULL. Ends as trace_pump() does.
int rbt_relay(const struct trace_input_options *options, const struct rbt_relay_editor *editor,
              void *context);

bool rbt_relay_write(struct rbt_relay *relay, const struct sample *sample, struct error *err);
