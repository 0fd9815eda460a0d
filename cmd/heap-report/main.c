// heap-report: say what uses a heap, what keeps it alive, and what to do next.

#include "cmd/heap-report/report.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/heap_options.h"

enum {
	TEXT_ROWS = 6,
	LONG_ROWS = 20,
	JSON_ROWS = 200,
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"why", 0, option_text, AT(why), "CLASS", .min = 1,
         .help = "list the paths that keep that class's instances alive"},
	{"top", 0, option_rows, AT(top), "N", .help = "rows in each ranking; 0 for all"},
	{"full", 0, option_flag, AT(is_full),
         .help = "every finding, longer rankings, types and the allocator"},
	{"json", 0, option_constant, AT(format), .constant = FORMAT_JSON,
         .help = "the same as --format=json"},
	{"format", 0, option_choice, AT(format), "text|json|folded",
         .help = "folded is bytes by path, for a flame graph"},
	OPTION_OUTPUT_ROW(AT(output_path)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "heap-report",
	.usage = "Usage: heap-report [OPTION]... [FILE]\n"
		 "Say what uses a PHP heap (.rmem), what keeps it alive, and what to do next.\n"
		 "With no FILE, or for -, reads standard input.\n",
	.options = options,
	.examples = "  heap-dump -p 4121 | heap-graph | heap-report\n"
		    "  heap-report --why='App\\Order' worker.rmem\n"
		    "  heap-report --json worker.rmem | jq '.retainers[0]'\n",
	.max_operands = 1,
	.too_many_operands = ONE_GRAPH_ONLY,
	.overrides_silently = true,
};

static size_t default_top(const struct options *opts)
{
	if (opts->format == FORMAT_JSON)
		return opts->why ? SIZE_MAX : JSON_ROWS;
	return opts->why || opts->is_full ? LONG_ROWS : TEXT_ROWS;
}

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
	struct options opts = {0};
	const char *path = heap_operand(options_parse(&program, argc, argv, &opts));
	if (opts.why && opts.format == FORMAT_FOLDED)
		cli_usage_error("--why has no folded form; use text or --json");
	if (opts.top == 0)
		opts.top = default_top(&opts);

	struct error err = {0};
	AUTO(graph_files_free) struct graph_files files = {0};
	if (!graph_files_open(&files, &path, 1, opts.output_path, &err))
		return cli_fail(&err);
	add_report(files.out, files.graphs[0], &opts);
	return output_close(files.out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
