#include "cmd/php-stackwalk/options.h"

#include <ctype.h>
#include <errno.h>

#include "cmd/php-stackwalk/extras_options.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/clock.h"

#define DEFAULT_RATE_HZ 99
// A period is stored in whole microseconds, in 32 bits.
#define MIN_PERIOD_NS NS_PER_US
#define MAX_PERIOD_NS (3600 * NS_PER_SECOND)
#define MAX_DURATION_MS (INT64_MAX / 2 / NS_PER_MS)

enum {
	OPTION_ENGINE = 256,
	OPTION_TARGET_REGEX,
	OPTION_FOLLOW,
	OPTION_CLOCK,
	OPTION_PHPSPY,
};

static const struct cli_program program = {
	.name = "php-stackwalk",
	.usage_status = EXIT_FAILURE, // as phpspy's
	.help = "Usage: php-stackwalk [OPTION...] -p PID\n"
		"       php-stackwalk [OPTION...] -P PGREP_ARGS\n"
		"       php-stackwalk [OPTION...] -- COMMAND...\n"
		"Sample the call stack of a PHP process, and print it as phpspy text.\n"
		"\n"
		"  -p, --pid=PID              the process to sample\n"
		"  -P, --pgrep=ARGS           every process that pgrep ARGS would list, as they\n"
		"                             come and go\n"
		"      --target-regex=RE      every process whose command line matches\n"
		"      --follow               their descendants too\n"
		"  -T, --threads=N            at most N processes at a time (all)\n"
		"      --clock=wall|cpu       count waiting too, or only time on a CPU (wall)\n"
		"  -H, --rate-hz=N            samples a second (99)\n"
		"  -s, --sleep-ns=N           the same, as a period in nanoseconds\n"
		"  -l, --limit=N              stop after N samples\n"
		"  -i, --time-limit-ms=N      stop after N milliseconds\n"
		"  -n, --max-depth=N          keep only the innermost N frames\n"
		"  -d, --verbose-fields=pt    add the pid (p) and the time (t) to each sample\n"
		"  -o, --output=FILE          write the text there, not to standard output\n"
		"  -O, --child-stdout=FILE    where COMMAND's output goes (our standard error)\n"
		"  -E, --child-stderr=FILE    where its errors go (our standard error)\n"
		"      --engine=NAME          auto, preempt, remote or pause (auto: preempt\n"
		"                             wherever we may use the target's CPU)\n"
		"  -S, --pause-process        the same as --engine=pause\n"
		"  -V, --php-version=XY       use the layout of PHP X.Y (auto)\n"
		"  -x, --addr-executor-globals=HEX\n"
		"                             the address that php-eg-addr prints (found)\n"
		"  -q, --quiet                print no messages\n"
		"  -h, --help                 show this text\n"
		"  -v, --version              show the version\n"
		"\n" EXTRAS_HELP "\n"
		"Examples:\n"
		"  php-stackwalk -p 4121 -l 1                        where is it now?\n"
		"  php-stackwalk -p 4121 | rbt-encode > t.rbt        record until Ctrl-C\n"
		"  php-stackwalk -H 1000 -- php job.php | rbt-analyze\n",
};

static const char short_options[] = "+:p:P:T:H:s:l:i:n:d:o:O:E:SV:x:qhv" EXTRAS_SHORT_OPTIONS;

static const struct option long_options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"pgrep", required_argument, NULL, 'P'},
	{"target-regex", required_argument, NULL, OPTION_TARGET_REGEX},
	{"follow", no_argument, NULL, OPTION_FOLLOW},
	{"threads", required_argument, NULL, 'T'},
	{"clock", required_argument, NULL, OPTION_CLOCK},
	{"rate-hz", required_argument, NULL, 'H'},
	{"sleep-ns", required_argument, NULL, 's'},
	{"limit", required_argument, NULL, 'l'},
	{"time-limit-ms", required_argument, NULL, 'i'},
	{"max-depth", required_argument, NULL, 'n'},
	{"verbose-fields", required_argument, NULL, 'd'},
	{"output", required_argument, NULL, 'o'},
	{"child-stdout", required_argument, NULL, 'O'},
	{"child-stderr", required_argument, NULL, 'E'},
	{"engine", required_argument, NULL, OPTION_ENGINE},
	{"pause-process", no_argument, NULL, 'S'},
	{"php-version", required_argument, NULL, 'V'},
	{"addr-executor-globals", required_argument, NULL, 'x'},
	{"phpspy", no_argument, NULL, OPTION_PHPSPY},
	{"quiet", no_argument, NULL, 'q'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'v'},
	EXTRAS_LONG_OPTIONS,
	{0},
};

static enum engine_kind parse_engine(const char *text)
{
	for (enum engine_kind kind = 0; kind < ENGINE_KIND_COUNT; kind++)
		if (strcmp(text, engine_name(kind)) == 0)
			return kind;
	cli_usage_error("--engine needs auto, preempt, remote or pause, not '%s'", text);
}

static const struct layout *parse_version(const char *text)
{
	if (strcmp(text, "auto") == 0)
		return NULL;
	const struct layout *layout = NULL;
	if (strlen(text) == 2)
		layout = layout_find((uint32_t)(text[0] - '0'), (uint32_t)(text[1] - '0'));
	if (layout)
		return layout;
	static struct buffer known;
	cli_usage_error("-V needs auto or a PHP version that this build knows (%s), not '%s'",
	                layout_list_versions("", &known), text);
}

static remote_addr parse_address(const char *option, const char *text)
{
	char *end;
	errno = 0;
	const remote_addr addr = strtoull(text, &end, 16);
	if (errno || *end || !isxdigit((unsigned char)*text))
		cli_usage_error("%s needs a hexadecimal address, not '%s'", option, text);
	return addr;
}

static void parse_fields(const char *letters, struct sampler_options *sampler)
{
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'p' || *letter == 'P')
			sampler->with_pid = *letter == 'p';
		else if (*letter == 't' || *letter == 'T')
			sampler->with_time = *letter == 't';
		else
			cli_usage_error("-d needs the letters p (pid) or t (time), not '%s'",
			                letters);
	}
}

static const char *parse_output(const char *path)
{
	if (str_ends_with(str_from(path), STR(".rbt")) ||
	    str_ends_with(str_from(path), STR(".rbt.gz")))
		cli_usage_error(
			"-o %s: this program writes text. For .rbt, pipe it through rbt-encode: "
			"php-stackwalk -p PID | rbt-encode > t.rbt",
			path);
	return path;
}

static void parse_sampler_option(int option, struct sampler_options *sampler)
{
	int64_t value;
	switch (option) {
	case 'H':
		value = NS_PER_SECOND / cli_integer("-H", optarg, 1, INT64_MAX);
		sampler->period_ns = MAX(value, MIN_PERIOD_NS);
		break;
	case 's':
		value = cli_integer("-s", optarg, 1, MAX_PERIOD_NS);
		sampler->period_ns = MAX(value, MIN_PERIOD_NS);
		break;
	case 'l':
		sampler->sample_limit = (uint64_t)cli_integer("-l", optarg, 0, INT64_MAX);
		break;
	case 'i':
		value = cli_integer("-i", optarg, 0, INT64_MAX);
		sampler->duration_ns = MIN(value, MAX_DURATION_MS) * NS_PER_MS;
		break;
	case 'n':
		value = cli_integer("-n", optarg, -1, INT64_MAX);
		sampler->style.max_depth =
			value < 0 || value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
		break;
	case 'd':
		parse_fields(optarg, sampler);
		break;
	case 'S':
		sampler->engine = ENGINE_PAUSE;
		break;
	case OPTION_ENGINE:
		sampler->engine = parse_engine(optarg);
		break;
	case OPTION_CLOCK:
		sampler->by_cpu_time = strcmp(optarg, "cpu") == 0;
		if (!sampler->by_cpu_time && strcmp(optarg, "wall") != 0)
			cli_usage_error("--clock needs wall or cpu, not '%s'", optarg);
		break;
	case 'V':
		sampler->attach.hints.layout = parse_version(optarg);
		break;
	case 'x':
		sampler->attach.hints.executor_globals = parse_address("-x", optarg);
		break;
	case 'a':
		sampler->attach.hints.sapi_globals = parse_address("-a", optarg);
		break;
	default:
		parse_extras_option(option, sampler);
		break;
	}
}

static struct selector *make_selector(int option, const char *text)
{
	struct error err = {0};
	struct selector *selector =
		option == 'P' ? selector_from_pgrep(text, &err) : selector_from_pattern(text, &err);
	if (!selector)
		cli_usage_error("%s: %s", option == 'P' ? "-P" : "--target-regex", err.message);
	return selector;
}

struct options parse_options(int argc, char **argv)
{
	cli_init(&program);
	struct options opts = {
		.dialect = strcmp(program_invocation_short_name, "phpspy") == 0 ? &phpspy_dialect
	                                                                        : &own_dialect,
		.output_path = "-",
		.sampler = {.period_ns = NS_PER_SECOND / DEFAULT_RATE_HZ,
	                    .style.max_depth = UINT32_MAX},
	};
	int selector_option = 0;
	const char *selector_text = NULL;
	bool has_hidden_pid = false;
	for (int option;
	     (option = cli_next_option(argc, argv, short_options, long_options)) != -1;) {
		if (option == 'P' || option == OPTION_TARGET_REGEX) {
			selector_option = option;
			selector_text = optarg;
		}
		has_hidden_pid |= option == 'd' && strchr(optarg, 'P');
		if (option == 'p')
			opts.pid = (pid_t)cli_integer("-p", optarg, 1, INT32_MAX);
		else if (option == OPTION_FOLLOW)
			opts.follows_descendants = true;
		else if (option == OPTION_PHPSPY)
			opts.dialect = &phpspy_dialect;
		else if (option == 'T')
			opts.max_processes = (size_t)cli_integer("-T", optarg, 1, INT32_MAX);
		else if (option == 'o')
			opts.output_path = parse_output(optarg);
		else if (option == 'O')
			opts.launch.stdout_path = optarg;
		else if (option == 'E')
			opts.launch.stderr_path = optarg;
		else if (option == 'q')
			cli_set_quiet();
		else if (option == 'h')
			cli_print_help();
		else if (option == 'v')
			cli_print_version();
		else
			parse_sampler_option(option, &opts.sampler);
	}

	if (!opts.pid && !selector_text && optind == argc)
		cli_usage_error(
			"name a process with -p PID, a pool with -P, or a command after --");
	opts.launch.argv = argv + optind;
	if (!opts.pid && selector_text)
		opts.selector = make_selector(selector_option, selector_text);
	opts.sampler.with_pid |=
		opts.dialect->states_pool_pids && options_name_many(&opts) && !has_hidden_pid;
	opts.sampler.style.naming = opts.dialect->naming;
	opts.sampler.idle_ticks_count = opts.dialect->idle_ticks_count;
	opts.sampler.attach.patience = opts.pid ? ATTACH_WAIT_IF_YOUNG : ATTACH_WAIT_FOR_EVER;
	finish_extras_options(&opts.sampler, false);
	return opts;
}
