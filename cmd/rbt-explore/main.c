// rbt-explore: browse a trace in a terminal.

#include "cmd/rbt-explore/explorer.h"
#include "libcommon/base/huge_pages.h"
#include "libcommon/cli/cli.h"
#include "libcommon/screen/screen.h"

static const struct cli_program program = {
	.name = "rbt-explore",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-explore [OPTION]... [FILE]...\n"
		"Browse a trace in a terminal: callers and callees, flame chart, trees and\n"
		"source. Press ? for the keys. A pipe or a growing file is shown live.\n"
		"\n" TRACE_INPUT_HELP "\n" PROFILE_OPTIONS_HELP
		"      --with-opcode     count each opcode of a line apart\n"
		"      --endpoint=URI    count only the samples of that endpoint\n"
		"      --pid=PID         count only those of that process\n"
		"\n"
		"Other options:\n"
		"      --path-map=FROM=TO\n"
		"                        paths that start with FROM start with TO here\n"
		"      --keymap=FILE     other keys, as JSON: {\"quit\": [\"Q\"]}\n"
		"      --diagnose        print the bytes of each key that is pressed\n"
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  rbt-explore t.rbt\n"
		"  php-stackwalk -p 4121 | rbt-explore --no-line\n"
		"  rbt-explore --endpoint=/cart --path-map=/var/www=$HOME/shop t.rbt\n",
};

int main(int argc, char **argv)
{
	cli_init(&program);
	AUTO(options_free) struct options opts = options_parse(argc, argv);
	struct error err = {0};
	if (opts.diagnose)
		return screen_diagnose(&err) ? EXIT_SUCCESS : cli_fail(&err);
	huge_pages_prefer();
	if ((opts.keymap && !keymap_load(actions_keymap(), opts.keymap, &err)) ||
	    !screen_check(&err) || !explorer_run(&opts, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
