#include "libcommon/options/trace_options.h"

#include <unistd.h>

#include "libcommon/cli/cli.h"

const char *const *trace_operands(struct operands files, size_t *count)
{
	static const char *const standard_input[] = {"-"};
	if (files.count == 0 && isatty(STDIN_FILENO))
		cli_usage_error("no input: name a FILE, or pipe a trace in");
	*count = MAX(files.count, 1);
	return files.count ? (const char *const *)files.words : standard_input;
}
