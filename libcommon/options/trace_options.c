#include "libcommon/options/trace_options.h"

#include <unistd.h>

#include "formats/trace_input.h"
#include "libcommon/cli/cli.h"

const struct option_row trace_stream_options[] = {
	OPTION_OUTPUT_ROW(OPTION_FIELD(struct trace_input_options, output_path)),
	TRACE_PERIOD_ROW(OPTION_FIELD(struct trace_input_options, period_us)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

const char *const *trace_operands(struct operands files, size_t *count)
{
	static const char *const standard_input[] = {"-"};
	if (files.count == 0 && isatty(STDIN_FILENO))
		cli_usage_error("no input: name a FILE, or pipe a trace in");
	*count = MAX(files.count, 1);
	return files.count ? (const char *const *)files.words : standard_input;
}
