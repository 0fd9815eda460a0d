#include "cmd/heap-dump/options.h"

#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/heap/capture/pause_limit.h"
#include "libcommon/io/output.h"
#include "libcommon/options/attach_options.h"

static const struct cli_program program = {
	.name = "heap-dump",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-dump -p PID [OPTION]...\n"
		"       heap-dump --core FILE [OPTION]...\n"
		"Copy a PHP process's memory as an .rdump, for heap-graph. It holds the process's\n"
		"secrets. A running process is paused for the copy; a waiting one is not.\n"
		"\n"
		"  -p, --pid=PID          a live process, or one of its threads\n"
		"      --core=FILE        an ELF core, from gcore or the kernel; - is standard input\n"
		"  -o, --output=FILE      write there, not to standard output\n"
		"      --exclude-heap     leave out what C libraries allocated; keep all of PHP's\n"
		"      --include-binary   add the code and constants of PHP and its extensions\n"
		"      --no-pause         never pause the process, and risk a torn copy\n"
		"      --max-pause=TIME   past this, resume it and fail (1s, and 4ms for each MiB)\n"
		"      --max-buffer=SIZE  hold at most SIZE (such as 200M) in memory, the rest on disk\n"
		"      --root=DIR         with --core: the files that it names are under DIR\n"
		"      --binary=FILE      with --core: the executable is FILE\n"
		"  -q, --quiet            print nothing but errors\n"
		"  -h, --help             show this text\n"
		"      --version          show the version\n"
		"\n" ATTACH_HELP "\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph | heap-report\n"
		"  heap-dump -p 4121 --exclude-heap -o worker.rdump\n"
		"  heap-dump --core core.4121 --root /srv/image -o crash.rdump\n",
};

enum long_option {
	OPTION_CORE = 256,
	OPTION_EXCLUDE_HEAP,
	OPTION_INCLUDE_BINARY,
	OPTION_NO_PAUSE,
	OPTION_MAX_PAUSE,
	OPTION_MAX_BUFFER,
	OPTION_ROOT,
	OPTION_BINARY,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"core", required_argument, NULL, OPTION_CORE},
	{"output", required_argument, NULL, 'o'},
	{"exclude-heap", no_argument, NULL, OPTION_EXCLUDE_HEAP},
	{"include-binary", no_argument, NULL, OPTION_INCLUDE_BINARY},
	{"no-pause", no_argument, NULL, OPTION_NO_PAUSE},
	{"max-pause", required_argument, NULL, OPTION_MAX_PAUSE},
	{"max-buffer", required_argument, NULL, OPTION_MAX_BUFFER},
	{"root", required_argument, NULL, OPTION_ROOT},
	{"binary", required_argument, NULL, OPTION_BINARY},
	{"quiet", no_argument, NULL, 'q'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, OPTION_VERSION},
	ATTACH_LONG_OPTIONS,
	{0},
};

static uint64_t parse_size(const char *text)
{
	uint64_t bytes;
	if (!size_parse(text, &bytes))
		cli_usage_error(
			"--max-buffer needs a size such as 4096, 512K, 200M or 1G, not '%s'", text);
	return bytes;
}

static void apply(struct options *opts, int option)
{
	switch (option) {
	case 'p':
		opts->pid = attach_parse_only_pid(optarg, opts->pid);
		break;
	case OPTION_CORE:
		opts->core_path = optarg;
		break;
	case 'o':
		opts->output_path = optarg;
		break;
	case OPTION_EXCLUDE_HEAP:
		opts->capture.plan.exclude_heap = true;
		break;
	case OPTION_INCLUDE_BINARY:
		opts->capture.plan.include_binary = true;
		break;
	case OPTION_NO_PAUSE:
		opts->capture.no_pause = true;
		break;
	case OPTION_MAX_PAUSE:
		opts->capture.max_pause_ns = pause_limit_parse(optarg);
		break;
	case OPTION_MAX_BUFFER:
		opts->capture.max_memory = parse_size(optarg);
		break;
	case OPTION_ROOT:
		opts->core.root = optarg;
		break;
	case OPTION_BINARY:
		opts->core.program = optarg;
		break;
	case 'q':
		opts->is_quiet = true;
		break;
	case 'h':
		cli_print_help();
	default:
		cli_print_version();
	}
}

struct options parse_options(int argc, char **argv)
{
	cli_init(&program);
	struct options opts = {.capture.max_memory = UINT64_MAX};
	for (int option; (option = cli_next_option(argc, argv, ":p:o:qh", long_options)) != -1;)
		if (!attach_parse_option(option, optarg, &opts.attach))
			apply(&opts, option);
	opts.capture.show_progress = !opts.is_quiet;

	if (!opts.pid == !opts.core_path || optind < argc)
		cli_usage_error("name one process with -p PID, or one core with --core FILE");
	if (opts.pid && (opts.core.root || opts.core.program))
		cli_usage_error("--root and --binary go with --core; a live process needs neither");
	if (opts.core_path && opts.capture.no_pause)
		cli_usage_error("--no-pause goes with -p");
	if (opts.core_path && opts.capture.max_pause_ns)
		cli_usage_error("--max-pause goes with -p");
	cli_refuse_terminal(opts.output_path, "binary", ".rdump");
	return opts;
}
