// heap-diff: what grew between two snapshots of a heap.

#include <inttypes.h>

#include "cmd/heap-diff/comparison.h"
#include "libcommon/cli/cli.h"
#include "libcommon/heap/graph/outside.h"
#include "libcommon/options/heap_options.h"

enum {
	TEXT_ROWS = 10,
	JSON_ROWS = 1000,
};

struct options {
	const char *const *paths; // two
	const char *output_path;
	uint64_t allowed_growth;
	size_t top;
	bool is_json;
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"fail-over", 0, option_size, AT(allowed_growth), "SIZE",
         .help = "end with status 1 if the heap and malloc grew by more: 512K, 2M"},
	{"top", 0, option_rows, AT(top), "N", .help = "rows in each ranking; 0 for all"},
	{"json", 0, option_flag, AT(is_json), .help = "write JSON"},
	OPTION_OUTPUT_ROW(AT(output_path)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "heap-diff",
	.usage = "Usage: heap-diff [OPTION]... BEFORE AFTER\n"
		 "Show what grew between two heap graphs (.rmem), by path and by class.\n"
		 "One of them may be -, for standard input.\n",
	.options = options,
	.examples = "  heap-dump -p 4121 | heap-graph > before.rmem\n"
		    "  heap-dump -p 4121 | heap-graph | heap-diff before.rmem -\n"
		    "  heap-diff --fail-over=1M before.rmem after.rmem\n",
	.max_operands = OPERANDS_UNLIMITED,
	.overrides_silently = true,
};

static struct options parse_options(int argc, char **argv)
{
	struct options opts = {.allowed_growth = UINT64_MAX};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	if (files.count != 2)
		cli_usage_error("needs two graphs: BEFORE and AFTER");
	opts.paths = (const char *const *)files.words;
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
	AUTO(outside_growth_free)
	struct outside_growth outside =
		outside_growth_find(analyses.of[0].view, analyses.of[1].view);
	const struct heap_comparison comparison = {
		.before = &analyses.of[0],
		.after = &analyses.of[1],
		.growth = &growth,
		.outside = &outside,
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

static uint64_t rise(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

// A fall in one kind of memory does not excuse a rise in the other.
static bool is_within(const struct heap_summary *before, const struct heap_summary *after,
                      uint64_t allowed)
{
	const uint64_t heap = rise(before->live_bytes, after->live_bytes);
	const struct heap_summary *unknown = summary_lacking_malloc(before, after);
	const uint64_t outside =
		unknown ? 0 : rise(before->malloc_used_bytes, after->malloc_used_bytes);
	if (heap + outside > allowed) {
		AUTO(buffer_free) struct buffer grown = {0};
		buffer_printf(&grown, "the heap grew by %" PRIu64 " bytes", heap);
		if (outside)
			buffer_printf(&grown,
			              " and malloc's blocks by %" PRIu64 ", %" PRIu64 " in all",
			              outside, heap + outside);
		message_warn("%s, and --fail-over allows %" PRIu64, buffer_cstring(&grown),
		             allowed);
		return false;
	}
	if (unknown) {
		AUTO(buffer_free) struct buffer why = {0};
		summary_add_malloc_unknown(&why, unknown);
		message_warn(
			"--fail-over counted only PHP's heap. What malloc has is not known: %s",
			buffer_cstring(&why));
	}
	return true;
}

int main(int argc, char **argv)
{
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	AUTO(graph_files_free) struct graph_files files = {0};
	if (!graph_files_open(&files, opts.paths, 2, opts.output_path, &err))
		return cli_fail(&err);
	const struct graph *before = files.graphs[0], *after = files.graphs[1];
	const int64_t delta = (int64_t)(after->summary.live_bytes - before->summary.live_bytes);
	compare(files.out, (const struct graph *const[]){before, after}, delta, &opts);
	if (!output_close(files.out, &err))
		return cli_fail(&err);
	if (opts.allowed_growth == UINT64_MAX)
		return EXIT_SUCCESS;
	return is_within(&before->summary, &after->summary, opts.allowed_growth) ? EXIT_SUCCESS
	                                                                         : EXIT_FAILURE;
}
