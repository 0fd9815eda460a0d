#include "cmd/heap-explore/options.h"

#include "formats/heap/rmem.h"
#include "libcommon/bus/bus.h"
#include "libcommon/cli/cli.h"
#include "libcommon/heap/graph/node_lookup.h"

static const struct cli_program program = {
	.name = "heap-explore",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-explore [OPTION]... [FILE]\n"
		"Browse a PHP heap (.rmem) in the terminal: what is large, what it holds, and what\n"
		"keeps it alive. With no FILE, or for -, reads standard input. ? lists the keys.\n"
		"\n"
		"      --node=ID           start at that node\n"
		"      --address=HEX       start at the node with that address\n"
		"      --path-map=FROM=TO  show source files under FROM as under TO; may be repeated\n"
		"      --bus=URL           share the focus through the heap-serve that printed URL;\n"
		"                          the default is $" BUS_URL_VARIABLE "\n"
		"      --keymap=FILE       take other keys from a JSON file\n"
		"  -h, --help              show this help\n"
		"      --version           show the version\n"
		"\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph | heap-explore\n"
		"  heap-explore --path-map=/var/www=. worker.rmem\n"
		"  heap-explore --bus=\"$(cat url)\" worker.rmem\n",
};

struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"node", required_argument, NULL, 'n'},
		{"address", required_argument, NULL, 'a'},
		{"path-map", required_argument, NULL, 'p'},
		{"bus", required_argument, NULL, 'b'},
		{"keymap", required_argument, NULL, 'k'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	cli_init(&program);
	struct options opts = {.node = NODE_NONE};
	for (int option; (option = cli_next_option(argc, argv, ":h", known)) != -1;) {
		switch (option) {
		case 'n':
			opts.node = (node_id)cli_integer("--node", optarg, 0, GRAPH_MAX_COUNT - 1);
			break;
		case 'a':
			opts.has_address = true;
			if (!address_parse(str_from(optarg), &opts.address))
				cli_usage_error("--address takes a hexadecimal number, not '%s'",
				                optarg);
			break;
		case 'p':
			if (!path_maps_add(&opts.maps, optarg))
				cli_usage_error("--path-map needs FROM=TO, not '%s'", optarg);
			break;
		case 'b':
			opts.bus_url = optarg;
			break;
		case 'k':
			opts.keymap_path = optarg;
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
	if (opts.has_address && opts.node != NODE_NONE)
		cli_usage_error("--node and --address both choose the start; give one");
	opts.is_bus_inherited = !opts.bus_url;
	opts.bus_url = bus_choose_url(opts.bus_url);
	return opts;
}

void options_free(struct options *opts)
{
	path_maps_free(&opts->maps);
}
