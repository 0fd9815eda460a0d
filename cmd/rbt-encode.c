// rbt-encode: pack a trace into .rbt, as it arrives.

#include "formats/rbt_relay.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/trace_options.h"

static const struct program program = {
	.name = "rbt-encode",
	.usage = "Usage: rbt-encode [OPTION]... [FILE]...\n"
		 "Pack a trace into the compact .rbt format, which can be read while it grows.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = trace_stream_options,
	.examples = "  php-stackwalk -p 4121 | rbt-encode > t.rbt\n"
		    "  phpspy -H 1000 -p 4121 | rbt-encode --period=1000 -o t.rbt\n"
		    "  rbt-encode monday.txt.gz tuesday.rbt > both.rbt\n",
	.max_operands = OPERANDS_UNLIMITED,
};

int main(int argc, char **argv)
{
	struct trace_input_options opts = {.with_records = true, .shows_progress = true};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	cli_refuse_terminal(opts.output_path, "binary", ".rbt");
	opts.paths = trace_operands(files, &opts.path_count);
	return rbt_relay(&opts, NULL, NULL);
}
