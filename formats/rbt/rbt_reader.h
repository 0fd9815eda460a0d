// Reads .rbt: see rbt(5). Commands use it through trace_input.
#pragma once

#include "formats/trace_source.h"

// The input starts with the magic, or with as much of it as there is.
struct rbt_reader *rbt_reader_new(struct trace_source *source);

// A repeat is one sample with a count. Returns NULL at the end of the input or at a fault, which
// the input then has. Every sample before the fault is returned first.
const struct sample *rbt_reader_next(struct rbt_reader *reader);

// Accepts NULL.
void rbt_reader_free(struct rbt_reader *reader);
