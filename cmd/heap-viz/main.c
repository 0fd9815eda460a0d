// heap-viz: draw a heap as one web page that needs no network.

#include <unistd.h>

#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/input.h"
#include "libcommon/web/heap_page/viz.h"

enum {
	MOST_ITEMS = 1000000,
};

struct options {
	const char *input_path;
	const char *output_path;
	struct viz_page_options page;
};

static const struct cli_program program = {
	.name = "heap-viz",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-viz [OPTION]... [FILE]\n"
		"Draw a PHP heap (.rmem) as one HTML file that works offline: a treemap, circles,\n"
		"a sunburst and a 3D graph. With no FILE, or for -, reads standard input.\n"
		"The page has the heap's keys and the starts of its strings, so it may hold secrets.\n"
		"A file made with -o has mode 0600.\n"
		"\n"
		"      --max-items=N     keep about N items, and sum the rest (default 20000)\n"
		"      --title=TEXT      name the page; the default is FILE's name\n"
		"  -o, --output=FILE     write there instead of standard output\n"
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph | heap-viz -o heap.html\n"
		"  heap-viz --max-items=100000 --title='Import, after an hour' -o heap.html worker.rmem\n",
};

static bool is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"max-items", required_argument, NULL, 'm'},
		{"title", required_argument, NULL, 't'},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	cli_init(&program);
	struct options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":o:h", known)) != -1;) {
		switch (option) {
		case 'm':
			opts.page.max_items =
				(size_t)cli_integer("--max-items", optarg, 1, MOST_ITEMS);
			break;
		case 't':
			opts.page.title = str_from(optarg);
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
	if (argc - optind > 1)
		cli_usage_error("one graph at a time; heap-diff compares two");
	opts.input_path = optind < argc ? argv[optind] : "-";
	cli_refuse_terminal(opts.output_path, "a web page", ".html");
	if (!opts.page.title.data && !is_standard(opts.input_path))
		opts.page.title = str_after_last(str_from(opts.input_path), '/');
	return opts;
}

static void add_page(struct buffer *out, const struct graph *graph, const struct options *opts)
{
	AUTO(analyses_free) struct analyses analyses = analyses_make(&graph, 1);
	AUTO(findings_free) struct findings findings = findings_find(&analyses.of[0]);
	AUTO(viz_free) struct viz *viz = viz_new(&analyses.of[0], &findings);
	viz_add_page(out, viz, &opts->page);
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
	AUTO(buffer_free) struct buffer page = {0};
	add_page(&page, graph, &opts);
	if (!output_write_bytes(out, page.data, page.len, &err) || !output_close(out, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
