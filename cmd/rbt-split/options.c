#include "cmd/rbt-split/options.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"

#define MAX_DURATION_US (US_PER_SECOND * 86400 * 366)

enum {
	// Whole pieces are deleted, so one piece must not be all that is kept.
	MIN_PIECES_KEPT = 4,
};

enum option_id {
	OPTION_EVERY = 256,
	OPTION_SIZE,
	OPTION_BY_PID,
	OPTION_KEEP,
	OPTION_EXEC,
	OPTION_EXEC_TIMEOUT,
	OPTION_RETRY,
	OPTION_PERIOD,
	OPTION_VERSION,
};

static const struct option known_options[] = {
	{"every", required_argument, NULL, OPTION_EVERY},
	{"size", required_argument, NULL, OPTION_SIZE},
	{"by-pid", no_argument, NULL, OPTION_BY_PID},
	{"keep", required_argument, NULL, OPTION_KEEP},
	{"exec", required_argument, NULL, OPTION_EXEC},
	{"exec-timeout", required_argument, NULL, OPTION_EXEC_TIMEOUT},
	{"retry", required_argument, NULL, OPTION_RETRY},
	{"period", required_argument, NULL, OPTION_PERIOD},
	{"output", required_argument, NULL, 'o'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, OPTION_VERSION},
	{0},
};

static int64_t parse_duration(const char *option, const char *text)
{
	int64_t us;
	if (!duration_parse(text, &us) || us == 0 || us > MAX_DURATION_US)
		cli_usage_error("%s needs a duration such as 10s, 5m or 1h, up to a year, not '%s'",
		                option, text);
	return us;
}

static uint64_t parse_size(const char *option, const char *text)
{
	uint64_t bytes;
	if (!size_parse(text, &bytes) || bytes == 0)
		cli_usage_error("%s needs a size such as 512K or 10M, not '%s'", option, text);
	return bytes;
}

static void take_option(struct options *opts, int option)
{
	switch (option) {
	case OPTION_EVERY:
		opts->every_us = parse_duration("--every", optarg);
		break;
	case OPTION_SIZE:
		opts->size = parse_size("--size", optarg);
		break;
	case OPTION_BY_PID:
		opts->by_pid = true;
		break;
	case OPTION_KEEP:
		opts->keep = parse_size("--keep", optarg);
		break;
	case OPTION_EXEC:
		opts->command = optarg;
		break;
	case OPTION_EXEC_TIMEOUT:
		opts->timeout_us = parse_duration("--exec-timeout", optarg);
		break;
	case OPTION_RETRY:
		opts->retry_us = parse_duration("--retry", optarg);
		break;
	case OPTION_PERIOD:
		opts->input.period_us = trace_input_parse_period(optarg);
		break;
	case 'o':
		opts->folder = optarg;
		break;
	case 'h':
		cli_print_help();
	default:
		cli_print_version();
	}
}

struct options options_parse(int argc, char **argv)
{
	struct options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":ho:", known_options)) != -1;)
		take_option(&opts, option);
	if (!opts.every_us && !opts.size && !opts.by_pid && !opts.keep)
		cli_usage_error("say where to cut, with --every, --size, --by-pid or --keep");
	if (opts.folder ? strcmp(opts.folder, "-") == 0 : !opts.command)
		cli_usage_error("say where the pieces go, with -o FOLDER or --exec=COMMAND");
	if (opts.command && !opts.command[strspn(opts.command, " \t\n")])
		cli_usage_error("--exec has no command, so every piece would be thrown away");
	if (opts.timeout_us && !opts.command)
		cli_usage_error("--exec-timeout needs --exec");
	if (opts.retry_us && !opts.command)
		cli_usage_error("--retry needs --exec");
	if (opts.keep && opts.size > opts.keep / 2)
		cli_usage_error("--keep must be at least twice --size");
	if (opts.keep && !opts.size)
		opts.size = MAX(opts.keep / MIN_PIECES_KEPT, 1);
	trace_input_take_operands(&opts.input, argc, argv);
	return opts;
}
