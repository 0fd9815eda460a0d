// Notes which of the options that add to a sample ever did, so as to name those that did not.
#pragma once

#include "libcommon/target/extras.h"

// Set `plan`, which may be NULL; zeros do for the rest.
struct extras_seen {
	const struct extras_plan *plan;
	bool has_request;
	bool has_query;
	// One for each of the plan's. NULL until the first sample.
	bool *line_peeks;
	bool *global_peeks;
	bool *traced;
};

void extras_seen_add(struct extras_seen *seen, const struct sample *sample);

// One message for each. Says nothing if there was no sample.
void extras_seen_warn_of_rest(const struct extras_seen *seen);

void extras_seen_free(struct extras_seen *seen);
