// Loading a profile from a command's inputs, and converting it to a document.
#pragma once

#include "formats/trace_input.h"
#include "libcommon/cli/cli.h"
#include "libcommon/trace/profile.h"

// All zeros is by line, and by whatever the samples weigh.
struct profile_options {
	struct trace_input_options input;
	struct profile_view view;
	enum weight_kind weight;
};

void profile_options_free(struct profile_options *options);
DEFINE_AUTO_VALUE(struct profile_options, profile_options_free)

// Sees each sample that the view keeps, in order, with its pid, time and annotations.
struct profile_observer {
	bool (*see)(void *context, const struct sample *sample, struct profile_entry entry,
	            struct error *err);
	void *context;
};

// Adds all inputs to a profile that is all zeros, which then borrows the options' patterns.
// `observer` may be NULL, which is faster. Warns of what was passed over, and fails at a fault in
// the input. Ctrl-C lets the writer of a pipe finish first. The weights add up to less than 2^53.
bool profile_load(struct profile *profile, const struct profile_options *options,
                  const struct profile_observer *observer, struct error *err);

// One format that a trace can be converted to. The functions get `observer.context`.
struct exporter {
	enum output_audience audience;
	struct profile_observer observer; // `see` may be NULL
	// If set, may refuse the profile before anything is said about it.
	bool (*check)(void *context, const struct profile *profile, struct error *err);
	void (*write)(void *context, const struct profile *profile, struct output *out);
};

// All that an rbt-to- command does once it has its options, which are freed. Returns its status.
int profile_export(struct profile_options *options, const struct exporter *exporter);

// Warns if the pattern, which may be NULL, was tested and matched no frame.
void profile_warn_if_unmatched(const struct pattern *pattern, const char *option);

// Fails if the weights give no shares, because they overflowed. Also makes state_choice_report().
bool profile_check(const struct profile *profile, struct error *err);
