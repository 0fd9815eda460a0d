// rbt-analyze: rank the frames of a trace.

#include <stdio.h>

#include "cmd/rbt-analyze/report.h"
#include "libcommon/base/display.h"
#include "libcommon/base/huge_pages.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/io/output.h"

// Under watch both streams are one pipe. Each is written whole and in turn, so the summary is
// always above the tables and any warning below them.
static void add_report(struct output *out, const struct analysis *analysis, bool with_summary)
{
	const struct options *opts = analysis->opts;
	if (opts->json) {
		report_json(analysis, &out->pending);
		return;
	}
	if (opts->ascii)
		display_use_ascii();
	if (with_summary) {
		AUTO(buffer_free) struct buffer summary = {0};
		report_summary(analysis, &summary);
		fputs(buffer_cstring(&summary), stderr);
	}
	report_text(analysis, &out->pending);
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = analyze_options_parse(argc, argv);
	struct error err = {0};
	huge_pages_prefer();
	shutdown_catch_signals(SHUTDOWN_AWAIT_INPUT);

	AUTO(trace_input_free)
	struct trace_input *input = trace_input_open(&opts.common.input, &err);
	AUTO(analysis_free) struct analysis analysis = {.opts = &opts};
	AUTO(output_free)
	struct output *out =
		input ? output_open_document(opts.common.input.output_path, OUTPUT_PRIVATE, &err)
		      : NULL;
	if (!out || !analysis_run(&analysis, input, &err))
		return cli_fail(&err);
	shutdown_input_has_ended();

	// After a fault, the totals would pass for those of the whole trace.
	const bool is_whole = !trace_input_failed(input);
	if (is_whole || analysis.profile.samples > 0)
		add_report(out, &analysis, is_whole);
	if (!is_whole)
		output_note_failure(out);
	trace_input_set_output(input, out);
	if (!output_close(out, &err) || !trace_input_report(input, &err))
		return cli_fail(&err);
	options_warn_if_idle(&opts);
	analysis_warn(&analysis);
	return EXIT_SUCCESS;
}
