// heap-graph: work out from a dump of PHP's memory what keeps what alive.

#include <stdio.h>

#include "formats/heap/rdump.h"
#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/heap/walk/walk.h"
#include "libcommon/io/input.h"
#include "libcommon/options/attach_options.h"

static const struct cli_program program = {
	.name = "heap-graph",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-graph [OPTION]... [FILE]\n"
		"Turn a dump of PHP's memory (.rdump) into a graph of what keeps what alive (.rmem).\n"
		"With no FILE, or for -, reads standard input.\n"
		"\n"
		"  -o, --output=FILE     write there instead of standard output\n"
		"      --layout=FILE     a table for a PHP version that is not built in\n"
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph | heap-report\n"
		"  heap-graph worker.rdump -o worker.rmem\n",
};

struct options {
	const char *input_path;
	const char *output_path;
	const struct layout *layout; // or NULL
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"output", required_argument, NULL, 'o'},
		{"layout", required_argument, NULL, ATTACH_OPTION_LAYOUT},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	struct options opts = {.input_path = "-"};
	for (int option; (option = cli_next_option(argc, argv, ":o:h", known)) != -1;) {
		if (option == 'o')
			opts.output_path = optarg;
		else if (option == ATTACH_OPTION_LAYOUT)
			opts.layout = attach_parse_layout(optarg);
		else if (option == 'h')
			cli_print_help();
		else
			cli_print_version();
	}
	if (argc - optind > 1)
		cli_usage_error("one dump at a time: '%s' is one too many", argv[optind + 1]);
	if (optind < argc)
		opts.input_path = argv[optind];
	cli_refuse_terminal(opts.output_path, "binary", ".rmem");
	return opts;
}

static const struct layout *choose_layout(const struct dump_facts *facts,
                                          const struct layout *given, struct error *err)
{
	const uint32_t major = facts->php_major, minor = facts->php_minor;
	const struct layout *own = layout_find(major, minor);
	if (given && own && !layout_is_for(given, major, minor)) {
		error_set(
			err,
			"it is from PHP %u.%u, not the %u.%u that --layout names. Leave --layout out",
			major, minor, given->major, given->minor);
		return NULL;
	}
	if (!given && !own) {
		AUTO(buffer_free) struct buffer known = {0};
		error_set(
			err,
			"it is from PHP %u.%u, which this build has no layout for (it has %s). " LAYOUT_ADVICE,
			major, minor, layout_list_versions(".", &known));
	}
	return given ? given : own;
}

static struct graph *make_graph(const struct rdump *dump, const struct layout *given,
                                struct error *err)
{
	const struct dump_facts *facts = &dump->facts;
	const struct layout *layout = choose_layout(facts, given, err);
	if (!layout)
		return NULL;
	const struct interpreter php = interpreter_of_dump(dump->space, facts, layout);
	char short_version[32];
	snprintf(short_version, sizeof(short_version), "%u.%u", facts->php_major, facts->php_minor);

	struct heap_summary summary = {
		.php_version = str_from(*facts->php_version ? facts->php_version : short_version),
		.pid = facts->pid,
		.captured_at = facts->captured_at,
		.rss_bytes = facts->rss_bytes,
		.may_be_torn = facts->may_be_torn,
		.limit_file = str_from(facts->limit_error.file),
		.limit_line = facts->limit_error.line,
		.limit_requested_bytes = facts->limit_error.requested_bytes,
	};
	AUTO(arena_free) struct arena arena = {0};
	AUTO(graph_builder_free) struct graph_builder *builder = graph_builder_new();
	return heap_walk(&php, builder, &summary, &arena, err)
	               ? graph_finish(builder, &summary, err)
	               : NULL;
}

static struct graph *load_graph(const struct options *opts, struct error *err)
{
	AUTO(rdump_close) struct rdump *dump = rdump_open_unverified(opts->input_path, err);
	if (!dump)
		return NULL;
	struct graph *graph = make_graph(dump, opts->layout, err);
	if (!graph)
		error_prefix(err, "%s", dump->file->name);
	if (rdump_verify(dump, err))
		return graph;
	if (graph)
		graph_free(graph);
	return NULL;
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	if (!input_check_paths(&opts.input_path, 1, opts.output_path, &err))
		return cli_fail(&err);

	AUTO(output_free)
	struct output *out = output_open_document(opts.output_path, OUTPUT_PRIVATE, &err);
	AUTO(graph_free) struct graph *graph = out ? load_graph(&opts, &err) : NULL;
	if (!graph || !rmem_write(graph, out, &err) || !output_close(out, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
