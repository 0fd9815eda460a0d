// A source's way to its sink, for sample_source.c: samples get their request, wait for their place
// in time and for their route, and have records put among them. source_type.h has the rest of it.
#pragma once

#include "libcommon/sampler/source_type.h"

void source_output_open(struct sample_source *source);

// Before its first sample.
void source_output_add(struct sample_source *source, struct target *target);

void source_output_send(struct sample_source *source, struct target *target,
                        const struct stack_read *read, const struct read_occasion *occasion);

// After each push.
void source_output_tend(struct sample_source *source, int64_t now_ns);

// Once all targets are freed.
void source_output_close(struct sample_source *source);
