// heap-report: say what uses a heap, what keeps it alive, and what to do next.

#include "cmd/heap-report/report.h"
#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/input.h"
#include "libcommon/io/output.h"

static void add_report(struct output *out, const struct graph *graph, const struct options *opts)
{
	struct text_page page = text_page_for(&out->pending, out->fd);
	if (opts->why) {
		report_add_why(&page, graph, opts);
	} else if (opts->format == FORMAT_FOLDED) {
		report_add_folded(&out->pending, graph);
	} else {
		AUTO(analyses_free) struct analyses analyses = analyses_make(&graph, 1);
		if (opts->format == FORMAT_JSON)
			report_add_json(&out->pending, &analyses.of[0], opts);
		else
			report_add_text(&page, &analyses.of[0], opts);
	}
}

int main(int argc, char **argv)
{
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	if (!input_check_paths(&opts.input_path, 1, opts.output_path, &err))
		return cli_fail(&err);

	AUTO(graph_free) struct graph *graph = rmem_open(opts.input_path, &err);
	AUTO(output_free)
	struct output *out =
		graph ? output_open_document(opts.output_path, OUTPUT_PRIVATE, &err) : NULL;
	if (!out)
		return cli_fail(&err);
	add_report(out, graph, &opts);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
