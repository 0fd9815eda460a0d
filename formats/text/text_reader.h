// Reads phpspy text and its dialects: see pipespy-text(5). Commands use it through trace_input.
#pragma once

#include "formats/trace_source.h"

struct text_reader *text_reader_new(struct trace_source *source);

// Returns a sample as soon as the line that ends it has arrived. Returns NULL at the end of the
// input or at a fault, which the input then has; do not call it again.
const struct sample *text_reader_next(struct text_reader *reader);

// Accepts NULL.
void text_reader_free(struct text_reader *reader);
