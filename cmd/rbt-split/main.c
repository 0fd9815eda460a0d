// rbt-split: cut an endless trace into pieces that each stand alone.

#include "cmd/rbt-split/splitter.h"
#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "rbt-split",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-split [OPTION]... [FILE]...\n"
		"Cut a trace, as it arrives, into .rbt files that each stand alone.\n"
		"\n" TRACE_INPUT_HELP "\n"
		"Where to cut; these combine:\n"
		"      --every=DURATION  at each multiple of 10s, 5m or 1h, say, of the samples' time\n"
		"      --size=BYTES      once a piece has 512K or 10M, say\n"
		"      --by-pid          between processes\n"
		"Where the pieces go:\n"
		"  -o, --output=FOLDER   into this folder, which is created\n"
		"      --keep=BYTES      delete the oldest there, to keep at most this much\n"
		"      --exec=COMMAND    to the standard input of this shell command; a piece is\n"
		"                        deleted when it succeeds, and kept when it fails\n"
		"      --exec-timeout=DURATION  kill a command that takes longer\n"
		"      --retry=DURATION  if the command exits with 75, try again after this long\n"
		"\n" TRACE_PERIOD_HELP "  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  php-stackwalk -P php-fpm -d pt | rbt-split --every=1m --keep=1G -o traces\n"
		"  rbt-split --by-pid -o workers pool.rbt\n"
		"  php-stackwalk -p 4121 -d t | rbt-split --every=10s --exec='rbt-analyze --top=3'\n",
};

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = options_parse(argc, argv);
	return splitter_run(&opts);
}
