#include "cmd/heap-dump/options.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/options/heap_options.h"

static void choose_moment(struct options *opts, const char *text)
{
	struct moment_options *moments = &opts->moments;
	opts->waits = true;
	*moments = (struct moment_options){.level = MOMENT_NO_LEVEL};
	moments->follows_peak = strcmp(text, "peak") == 0;
	moments->at_exit = strcmp(text, "exit") == 0;
	moments->at_limit = moments->follows_peak || strcmp(text, "oom") == 0;
	if (!moments->at_limit && !moments->at_exit &&
	    (!size_parse(text, &moments->level) || moments->level == 0))
		cli_usage_error("--when '%s': expected oom, peak, exit, or a size such as 200M",
		                text);
}

static void option_moment(const struct option_use *use)
{
	choose_moment(use->field, use->text);
}

#define DEFAULT_TRACK_NS (10 * NS_PER_SECOND)
#define NO_DURATION INT64_C(-1)

static void option_track(const struct option_use *use)
{
	if (use->text)
		option_duration(use);
	else
		*(int64_t *)use->field = NO_DURATION;
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	ONE_PID_ROW(AT(pid)),
	{"when", 0, option_moment, .value = "oom|peak|exit|SIZE", .excludes = "core no-pause",
         .help = "wait for the memory_limit error, the highest usage, the script's end, or a usage of SIZE"},
	{"pgrep", 'P', option_pgrep, AT(processes), "ARGS", .is_once = true, .excludes = "pid core",
         .help = "with --when: every process that pgrep ARGS lists, now or later"},
	{"follow", 0, option_flag, AT(processes.follows_descendants), .needs = "when",
         .help = "with --when: their descendants too"},
	{"track", 0, option_track, AT(track_ns), "[DURATION]", .min = 1,
         .excludes = "core no-pause",
         .help = "first record which line allocates what, for 10s or a command's whole run; slows PHP, and needs root"},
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
		"       heap-dump --when=MOMENT [OPTION]... -p PID | -P ARGS | -- COMMAND...\n"
		"       heap-dump --core FILE [OPTION]...\n"
		"Copy a PHP process's memory as an .rdump, for heap-graph. It holds the process's\n"
		"secrets. A running process is paused for the copy; a waiting one is not.\n"
		"For a COMMAND, --when=peak is the default.\n",
	.options = options,
	.examples = "  heap-dump -p 4121 | heap-graph | heap-report\n"
		    "  heap-dump -p 4121 --exclude-heap -o worker.rdump\n"
		    "  heap-dump -p 4121 --track=30s | heap-graph | heap-report\n"
		    "  heap-dump --when=oom -- php job.php | heap-graph | heap-report\n"
		    "  heap-dump --when=oom -P php-fpm -o request.rdump\n"
		    "  heap-dump --core core.4121 --root /srv/image -o crash.rdump\n",
	.max_operands = OPERANDS_UNLIMITED,
	.runs_command = true,
	.overrides_silently = true,
};

struct options parse_options(int argc, char **argv)
{
	struct options opts = {.capture.max_memory = UINT64_MAX};
	const struct operands command = options_parse(&program, argc, argv, &opts);
	const bool has_other_source = opts.pid || opts.core_path || opts.processes.selector;
	if (command.count && opts.track_ns == NO_DURATION &&
	    duration_parse(command.words[0], &(int64_t){0}))
		cli_usage_error("the time goes after an equals sign: --track=%s", command.words[0]);
	if (command.count && has_other_source)
		cli_usage_error("'%s' would be a command to run, which does not go with -p, -P or "
		                "--core. For an output file, use -o",
		                command.words[0]);
	if (!command.count && !has_other_source)
		cli_usage_error(
			"name one process with -p PID, a command after --, or one core with --core FILE");
	if (command.count && (opts.capture.no_pause || opts.attach.thread))
		cli_usage_error("--no-pause and --tid do not go with a command");
	if (opts.processes.selector && !opts.waits)
		cli_usage_error(
			"-P needs --when, such as --when=oom or --when=100M, to choose one of "
			"its processes. To dump one now, use -p PID; php-ps lists them");
	opts.command = command.count ? command.words : NULL;
	if (opts.command && !opts.waits)
		choose_moment(&opts, "peak");
	if (opts.command && opts.track_ns > 0)
		cli_usage_error(
			"a command is tracked from its start; give --track without a duration");
	if (!opts.command && opts.track_ns == NO_DURATION)
		opts.track_ns = DEFAULT_TRACK_NS;
	cli_refuse_terminal(opts.output_path, "binary", ".rdump");
	opts.capture.show_progress = !opts.is_quiet;
	return opts;
}
