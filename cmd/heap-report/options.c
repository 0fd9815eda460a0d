#include "cmd/heap-report/options.h"

#include <string.h>

#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"

enum {
	TEXT_ROWS = 6,
	LONG_ROWS = 20,
	JSON_ROWS = 200,
};

static const struct cli_program program = {
	.name = "heap-report",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-report [OPTION]... [FILE]\n"
		"Say what uses a PHP heap (.rmem), what keeps it alive, and what to do next.\n"
		"With no FILE, or for -, reads standard input.\n"
		"\n"
		"      --why=CLASS       list the paths that keep that class's instances alive\n"
		"      --top=N           rows in each ranking; 0 for all\n"
		"      --full            every finding, longer rankings, types and the allocator\n"
		"      --json            the same as --format=json\n"
		"      --format=FORMAT   text, json, or folded: bytes by path, for a flame graph\n"
		"  -o, --output=FILE     write there instead of standard output\n"
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph | heap-report\n"
		"  heap-report --why='App\\Order' worker.rmem\n"
		"  heap-report --json worker.rmem | jq '.retainers[0]'\n",
};

static enum report_format parse_format(const char *name)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text",
		[FORMAT_JSON] = "json",
		[FORMAT_FOLDED] = "folded",
	};
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
		if (strcmp(name, names[i]) == 0)
			return (enum report_format)i;
	cli_usage_error("--format takes text, json or folded, not '%s'", name);
}

static size_t default_top(const struct options *opts)
{
	if (opts->format == FORMAT_JSON)
		return opts->why ? SIZE_MAX : JSON_ROWS;
	return opts->why || opts->is_full ? LONG_ROWS : TEXT_ROWS;
}

struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"why", required_argument, NULL, 'w'},
		{"top", required_argument, NULL, 't'},
		{"full", no_argument, NULL, 'a'},
		{"json", no_argument, NULL, 'j'},
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	cli_init(&program);
	struct options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":o:h", known)) != -1;) {
		switch (option) {
		case 'w':
			opts.why = optarg;
			break;
		case 't':
			opts.top = cli_row_limit("--top", optarg);
			break;
		case 'a':
			opts.is_full = true;
			break;
		case 'j':
			opts.format = FORMAT_JSON;
			break;
		case 'f':
			opts.format = parse_format(optarg);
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
	if (opts.why && !*opts.why)
		cli_usage_error("--why needs the name of a class");
	if (opts.why && opts.format == FORMAT_FOLDED)
		cli_usage_error("--why has no folded form; use text or --json");
	if (opts.top == 0)
		opts.top = default_top(&opts);
	return opts;
}
