// rbt-split: cut an endless trace into pieces that each stand alone.

#include "cmd/rbt-split/splitter.h"
#include "libcommon/base/clock.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/trace_options.h"

enum {
	// Whole pieces are deleted, so one piece must not be all that is kept.
	MIN_PIECES_KEPT = 4,
};

#define DURATION "DURATION", .min = 1, .max = NS_PER_SECOND * 86400 * 366
#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.help = "Where to cut; these combine:"},
	{"every", 0, option_duration, AT(every_ns), DURATION,
         .help = "at each multiple of 10s, 5m or 1h, say, of the samples' time"},
	{"size", 0, option_size, AT(size), "BYTES", .min = 1,
         .help = "once a piece has 512K or 10M, say"},
	{"by-pid", 0, option_flag, AT(by_pid), .help = "between processes"},
	{.help = "Where the pieces go:"},
	{"output", 'o', option_text, AT(folder), "FOLDER",
         .help = "into this folder, which is created"},
	{"keep", 0, option_size, AT(keep), "BYTES", .min = 1,
         .help = "delete the oldest there, to keep at most this much"},
	{"exec", 0, option_text, AT(command), "COMMAND",
         .help = "to the standard input of this shell command; a piece is deleted when it succeeds, and kept when it fails"},
	{"exec-timeout", 0, option_duration, AT(timeout_ns), DURATION, .needs = "exec",
         .help = "kill a command that takes longer"},
	{"retry", 0, option_duration, AT(retry_ns), DURATION, .needs = "exec",
         .help = "if the command exits with 75, try again after this long"},
	{.help = ""},
	TRACE_PERIOD_ROW(AT(input.period_us)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "rbt-split",
	.usage = "Usage: rbt-split [OPTION]... [FILE]...\n"
		 "Cut a trace, as it arrives, into .rbt files that each stand alone.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples =
		"  php-stackwalk -P php-fpm -d pt | rbt-split --every=1m --keep=1G -o traces\n"
		"  rbt-split --by-pid -o workers pool.rbt\n"
		"  php-stackwalk -p 4121 -d t | rbt-split --every=10s --exec='rbt-analyze --top=3'\n",
	.max_operands = OPERANDS_UNLIMITED,
};

int main(int argc, char **argv)
{
	struct options opts = {.input = {.with_records = true, .shows_progress = true}};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	if (!opts.every_ns && !opts.size && !opts.by_pid && !opts.keep)
		cli_usage_error("say where to cut, with --every, --size, --by-pid or --keep");
	if (opts.folder ? strcmp(opts.folder, "-") == 0 : !opts.command)
		cli_usage_error("say where the pieces go, with -o FOLDER or --exec=COMMAND");
	if (opts.command && !opts.command[strspn(opts.command, " \t\n")])
		cli_usage_error("--exec has no command, so every piece would be thrown away");
	if (opts.keep && opts.size > opts.keep / 2)
		cli_usage_error("--keep must be at least twice --size");
	if (opts.keep && !opts.size)
		opts.size = MAX(opts.keep / MIN_PIECES_KEPT, 1);
	opts.input.paths = trace_operands(files, &opts.input.path_count);
	return splitter_run(&opts);
}
