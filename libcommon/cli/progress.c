#include "libcommon/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/display.h"

#define QUIET_NS NS_PER_SECOND
#define REDRAW_NS (200 * NS_PER_MS)
#define ERASE_TO_END "\033[K"

enum {
	NAME_WIDTH = 30,
};

struct progress progress_start(const char *name, uint64_t total)
{
	// A background job must not write over the shell's prompt.
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return (struct progress){0};
	return (struct progress){
		.name = name, .total = total, .next_ns = monotonic_ns() + QUIET_NS};
}

void progress_advance(struct progress *progress, uint64_t amount)
{
	progress->done += amount;
	if (progress->total == 0 || monotonic_ns() < progress->next_ns)
		return;

	AUTO(buffer_free) struct buffer name = {0};
	display_add_cropped(&name, str_from(progress->name), NAME_WIDTH, DISPLAY_KEEP_END);
	const double share = (double)MIN(progress->done, progress->total) / (double)progress->total;
	// The cursor goes back to the margin, so that a message can overwrite the line.
	fprintf(stderr, "%s: %.0f%%" ERASE_TO_END "\r", buffer_cstring(&name), 100 * share);
	progress->shown = true;
	progress->next_ns = monotonic_ns() + REDRAW_NS;
}

void progress_end(struct progress *progress)
{
	if (progress->shown)
		fputs(ERASE_TO_END, stderr);
	*progress = (struct progress){0};
}
