// The distinct sets of labels that samples have, and the string table that they refer to.
#pragma once

#include "libcommon/base/string_table.h"
#include "libcommon/trace/annotation.h"

struct pprof_label_options {
	struct annotation_list fixed; // on every sample, in place of its own with the same key
	// Which of a sample's own to keep, with commas between. NULL keeps all but `request`, `mem`
	// and `ts`, which would make nearly every sample distinct, and only so many routes and
	// calls.
	const char *keys;
	size_t max_value_bytes; // longer values lose their end; 0 for no limit
};

// Set `options`, and leave the rest zero.
struct pprof_labels {
	const struct pprof_label_options *options;
	struct string_table strings;
	struct string_table sets; // as the samples have them
	struct str *encoded;      // by the id in `sets`: the label fields of a Sample message
	size_t encoded_capacity;
	struct arena arena;
	struct annotation_list kept;
	struct buffer key;
	struct buffer shown;
	struct buffer request;
	struct buffer call;
	struct string_table routes;
	struct string_table calls;
};

// The place in `strings` of the text, with the escapes of escape.h.
uint64_t pprof_labels_string(struct pprof_labels *labels, struct str text);

// The id of the set that the sample's fields, metadata and annotations make.
uint32_t pprof_labels_of(struct pprof_labels *labels, const struct sample *sample);

size_t pprof_labels_bytes(const struct pprof_labels *labels);

void pprof_labels_free(struct pprof_labels *labels);
