// Turns samples into text as -1, -b and -c shape it, and drops those that -b, -f or -F reject.
#pragma once

#include <regex.h>

#include "formats/text/text_writer.h"

struct text_filter_options {
	bool states_period;
	bool is_single_line;
	size_t max_bytes; // of a sample; 0 for no limit
	bool cuts_to_fit; // rather than dropping
	// Even in a sample that is too large with them.
	bool keeps_time;
	bool keeps_pid;
	const regex_t *filter; // or NULL
	bool is_filter_negated;
};

static inline bool text_filter_can_drop(const struct text_filter_options *options)
{
	return options->filter || options->max_bytes > 0;
}

// Set the first two members; zeros do for the rest. Other threads may read the atomic counts.
struct text_filter {
	const struct text_filter_options *options;
	uint64_t limit; // keeps no more than so many; 0 for no limit
	_Atomic uint64_t kept;
	_Atomic uint64_t too_large; // whether cut or dropped
	uint64_t filtered_out;
	struct text_writer writer;
	struct buffer ending;
	struct buffer plain_body;
};

// Returns whether the sample was kept, and so appended to `out`.
bool text_filter_add(struct text_filter *filter, const struct sample *sample, struct buffer *out);

// What ends a sample, and is found nowhere inside one.
struct str text_filter_sample_end(const struct text_filter_options *options);

void text_filter_free(struct text_filter *filter);
DEFINE_AUTO_VALUE(struct text_filter, text_filter_free)
