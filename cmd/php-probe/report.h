// Turns what the kernel says into the command's output.
#pragma once

#include "cmd/php-probe/counts.h"
#include "cmd/php-probe/probe_program.h"
#include "cmd/php-probe/stacks.h"
#include "libcommon/io/output.h"

// Set the first three, and leave the rest zero.
struct report {
	const struct options *opts;
	struct traced_processes *traced;
	struct loader *loader;

	struct output *out;
	size_t late_processes; // those that joined a pool as they ran; set before report_finish()
	uint64_t written;      // lines, samples, or at the end calls
	uint64_t records;
	int64_t collected_ns;
	struct error failure;
	bool has_failed;
	int64_t origin_ns;               // the Unix time of monotonic 0
	struct function_table functions; // of probed_function. --count has only generation 0
	struct called_functions called;
	uint64_t unnamed; // calls that were lost for want of their function's name
	struct stack_writer stacks;
	struct buffer scratch;
};

// An existing file stays as it is until there is something to write. It comes before the first
// pump.
bool report_open(struct report *report, struct error *err);

// A record_fn. It pauses the reading when there is enough to write, and when it is done.
bool report_take(void *report, const struct record_head *record, size_t size);

// It has failed, or reached its limit.
bool report_is_done(const struct report *report);

// Reads and writes what is waiting. Returns true if there is more.
bool report_pump(struct report *report);

// Takes the totals of attachments that have ended out of the kernel.
void report_collect(struct report *report);

// Once all attachments have ended: writes the rest, closes the output, and says what was lost.
bool report_finish(struct report *report, bool has_command_failed, struct error *err);

void report_free(struct report *report);
DEFINE_AUTO_VALUE(struct report, report_free)
