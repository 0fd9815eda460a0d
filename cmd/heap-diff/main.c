// heap-diff: what grew between two snapshots of a heap.

#include <inttypes.h>

#include "cmd/heap-diff/comparison.h"
#include "formats/heap/rmem.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/input.h"
#include "libcommon/io/output.h"

enum {
	TEXT_ROWS = 10,
	JSON_ROWS = 1000,
};

static const struct cli_program program = {
	.name = "heap-diff",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-diff [OPTION]... BEFORE AFTER\n"
		"Show what grew between two heap graphs (.rmem), by path and by class.\n"
		"One of them may be -, for standard input.\n"
		"\n"
		"      --fail-over=SIZE  end with status 1 if the heap grew by more: 4096, 512K, 2M\n"
		"      --top=N           rows in each ranking; 0 for all\n"
		"      --json            write JSON\n"
		"  -o, --output=FILE     write there instead of standard output\n"
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph > before.rmem\n"
		"  heap-dump -p 4121 | heap-graph | heap-diff before.rmem -\n"
		"  heap-diff --fail-over=1M before.rmem after.rmem\n",
};

struct options {
	const char *paths[2];
	const char *output_path;
	uint64_t allowed_growth;
	size_t top;
	bool is_json;
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"fail-over", required_argument, NULL, 'f'},
		{"top", required_argument, NULL, 't'},
		{"json", no_argument, NULL, 'j'},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	struct options opts = {.allowed_growth = UINT64_MAX};
	for (int option; (option = cli_next_option(argc, argv, ":o:h", known)) != -1;) {
		switch (option) {
		case 'f':
			if (!size_parse(optarg, &opts.allowed_growth))
				cli_usage_error(
					"--fail-over takes a size like 512K or 2M, not '%s'",
					optarg);
			break;
		case 't':
			opts.top = cli_row_limit("--top", optarg);
			break;
		case 'j':
			opts.is_json = true;
			break;
		case 'o':
			opts.output_path = optarg;
			break;
		case 'h':
			cli_print_help();
		default:
			cli_print_version();
		}
	}
	if (argc - optind != 2)
		cli_usage_error("needs two graphs: BEFORE and AFTER");
	opts.paths[0] = argv[optind];
	opts.paths[1] = argv[optind + 1];
	if (strcmp(opts.paths[0], "-") == 0 && strcmp(opts.paths[1], "-") == 0)
		cli_usage_error("only one of the graphs can be standard input");
	if (opts.top == 0)
		opts.top = opts.is_json ? JSON_ROWS : TEXT_ROWS;
	return opts;
}

static void compare(struct output *out, const struct graph *const graphs[2], int64_t bytes_delta,
                    const struct options *opts)
{
	AUTO(analyses_free) struct analyses analyses = analyses_make(graphs, 2);
	AUTO(findings_free) struct findings before = findings_find(&analyses.of[0]);
	AUTO(findings_free) struct findings after = findings_find(&analyses.of[1]);
	AUTO(heap_growth_free)
	struct heap_growth growth = heap_growth_find(&analyses.of[0], &analyses.of[1]);
	const struct heap_comparison comparison = {
		.before = &analyses.of[0],
		.after = &analyses.of[1],
		.growth = &growth,
		.findings_before = &before,
		.findings_after = &after,
		.bytes_delta = bytes_delta,
		.top = opts->top,
	};
	struct text_page page = text_page_for(&out->pending, out->fd);
	if (opts->is_json)
		comparison_add_json(&out->pending, &comparison);
	else
		comparison_add_text(&page, &comparison);
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	if (!input_check_paths(opts.paths, 2, opts.output_path, &err))
		return cli_fail(&err);

	AUTO(graph_free) struct graph *before = rmem_open(opts.paths[0], &err);
	AUTO(graph_free) struct graph *after = before ? rmem_open(opts.paths[1], &err) : NULL;
	AUTO(output_free)
	struct output *out =
		after ? output_open_document(opts.output_path, OUTPUT_PRIVATE, &err) : NULL;
	if (!out)
		return cli_fail(&err);
	const int64_t delta = (int64_t)(after->summary.live_bytes - before->summary.live_bytes);
	compare(out, (const struct graph *const[]){before, after}, delta, &opts);
	if (!output_close(out, &err))
		return cli_fail(&err);
	if (delta <= 0 || (uint64_t)delta <= opts.allowed_growth)
		return EXIT_SUCCESS;
	message_warn("the heap grew by %" PRId64 " bytes, and --fail-over allows %" PRIu64, delta,
	             opts.allowed_growth);
	return EXIT_FAILURE;
}
