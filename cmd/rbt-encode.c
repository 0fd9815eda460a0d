// rbt-encode: pack a trace into .rbt, as it arrives.

#include "formats/rbt_relay.h"
#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "rbt-encode",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-encode [OPTION]... [FILE]...\n"
		"Pack a trace into the compact .rbt format, which can be read while it grows.\n"
		"\n" TRACE_INPUT_HELP "\n"
		"  -o, --output=FILE     write there instead of standard output\n" TRACE_PERIOD_HELP
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  php-stackwalk -p 4121 | rbt-encode > t.rbt\n"
		"  phpspy -H 1000 -p 4121 | rbt-encode --period=1000 -o t.rbt\n"
		"  rbt-encode monday.txt.gz tuesday.rbt > both.rbt\n",
};

static struct trace_input_options parse_options(int argc, char **argv)
{
	enum {
		OPTION_PERIOD = 256,
		OPTION_VERSION,
	};
	static const struct option known[] = {
		{"output", required_argument, NULL, 'o'},
		{"period", required_argument, NULL, OPTION_PERIOD},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, OPTION_VERSION},
		{0},
	};
	struct trace_input_options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":ho:", known)) != -1;) {
		if (option == 'o')
			opts.output_path = optarg;
		else if (option == OPTION_PERIOD)
			opts.period_us = trace_input_parse_period(optarg);
		else if (option == 'h')
			cli_print_help();
		else
			cli_print_version();
	}
	cli_refuse_terminal(opts.output_path, "binary", ".rbt");
	trace_input_take_operands(&opts, argc, argv);
	return opts;
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct trace_input_options opts = parse_options(argc, argv);
	return rbt_relay(&opts, NULL, NULL);
}
