#include "cmd/heap-dump/options.h"

#include "libcommon/cli/cli.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/options/heap_options.h"

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	ONE_PID_ROW(AT(pid)),
	{"core", 0, option_text, AT(core_path), "FILE", .excludes = "pid no-pause max-pause",
         .help = "an ELF core, from gcore or the kernel; - is standard input"},
	OPTION_OUTPUT_ROW(AT(output_path)),
	{.table = dump_option_rows, .at = AT(capture)},
	{"no-pause", 0, option_flag, AT(capture.no_pause),
         .help = "never pause the process, and risk a torn copy"},
	{"include-binary", 0, option_flag, AT(capture.plan.include_binary),
         .help = "add the code and constants of PHP and its extensions"},
	{"max-buffer", 0, option_size, AT(capture.max_memory), "SIZE",
         .help = "hold at most SIZE (such as 200M) in memory, the rest on disk"},
	{"root", 0, option_text, AT(core.root), "DIR", .needs = "core",
         .help = "with --core: the files that it names are under DIR"},
	{"binary", 0, option_text, AT(core.program), "FILE", .needs = "core",
         .help = "with --core: the executable is FILE"},
	{"quiet", 'q', option_flag, AT(is_quiet), .help = "print nothing but errors"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{.table = attach_option_rows, .at = AT(attach)},
	{0},
};

static const struct program program = {
	.name = "heap-dump",
	.usage =
		"Usage: heap-dump -p PID [OPTION]...\n"
		"       heap-dump --core FILE [OPTION]...\n"
		"Copy a PHP process's memory as an .rdump, for heap-graph. It holds the process's\n"
		"secrets. A running process is paused for the copy; a waiting one is not.\n",
	.options = options,
	.examples = "  heap-dump -p 4121 | heap-graph | heap-report\n"
		    "  heap-dump -p 4121 --exclude-heap -o worker.rdump\n"
		    "  heap-dump --core core.4121 --root /srv/image -o crash.rdump\n",
	.overrides_silently = true,
};

struct options parse_options(int argc, char **argv)
{
	struct options opts = {.capture.max_memory = UINT64_MAX};
	options_parse(&program, argc, argv, &opts);
	if (!opts.pid && !opts.core_path)
		cli_usage_error("name one process with -p PID, or one core with --core FILE");
	cli_refuse_terminal(opts.output_path, "binary", ".rdump");
	opts.capture.show_progress = !opts.is_quiet;
	return opts;
}
