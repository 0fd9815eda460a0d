// -t: a table of the functions that take the time, made anew each second by a thread of its own.
//
// It fills the terminal if there is one. Otherwise the tables follow one another as plain text.
#pragma once

#include "libcommon/io/output.h"
#include "libcommon/trace/sample.h"

struct top_options {
	char *const *argv; // our own, for the title
	struct output *out;
	// Called on the table's thread.
	uint64_t (*count_errors)(const void *context);
	const void *context;
};

// Start it before changing the calling thread's affinity or priority. The key q, or a failure to
// write, calls shutdown_request().
struct top *top_start(const struct top_options *options, struct error *err);

void top_add(struct top *top, const struct sample *sample);

// Like message_warn(). While the table fills the terminal, the latest message is shown in it, and
// the first few are printed at the end.
void top_warn(struct top *top, const char *message);

// Gives the terminal back, prints a table of the whole run, and frees.
bool top_finish(struct top *top, struct error *err);
