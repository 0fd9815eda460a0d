#include "cmd/php-probe/options.h"

#include <limits.h>
#include <unistd.h>

#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/attach_options.h"

static const struct cli_program program = {
	.name = "php-probe",
	.usage_status = EXIT_USAGE,
	.help = "Usage: php-probe [OPTION]... -p PID | -P ARGS | --target-regex=RE | -- COMMAND...\n"
		"       php-probe --list FILE | --list -p PID\n"
		"Trace or count every call, request, exception and error through PHP's static probes.\n"
		"It needs root, and a PHP with probes that was started with USE_ZEND_DTRACE=1.\n"
		"Each PHP call takes microseconds longer while it is traced.\n"
		"\n"
		"Target:\n"
		"  -p, --pid=PID          one process, or several with commas between\n"
		"  -P, --pgrep=ARGS       every process that pgrep ARGS lists, now or later\n"
		"      --target-regex=RE  every process whose command line matches\n"
		"  -- COMMAND...          run it with the variable set, and follow its children\n"
		"\n"
		"Output (default: a line per event):\n"
		"      --count            calls, total time and net memory change per function\n"
		"      --stacks           a text sample per call, for the rbt-* tools\n"
		"      --list             the probes that a file or process has\n"
		"      --json             JSON: a line per event, or one object\n"
		"  -o, --output=FILE      write there, not to standard output\n"
		"\n"
		"Choosing:\n"
		"  -e, --probe=NAME,...   probes, or groups: requests, compiles, calls, exceptions,\n"
		"                         errors, executes, all (default: all but executes)\n"
		"  -f, --function=RE      only calls of functions that match, as Class::method\n"
		"      --top=N            rows of --count (default 40, all in JSON; 0 for all)\n"
		"\n"
		"Limits:\n"
		"      --duration=TIME    stop after 500ms, 10s or 5m, say\n"
		"  -i, --time-limit-ms=N  the same, in milliseconds\n"
		"  -l, --limit=N          stop after N lines or samples\n"
		"      --buffer=SIZE      room for events that wait to be written (default 32M)\n"
		"      --max-overhead=N   stop tracing a process when the probes have used N percent\n"
		"                         of its max_execution_time (default 10; 0 for never)\n"
		"  -q, --quiet            no closing line\n"
		"  -h, --help\n"
		"      --version\n"
		"\n"
		"Examples:\n"
		"  php-probe --count -- php report.php\n"
		"  php-probe -e requests,exceptions --target-regex='pool www'\n"
		"  php-probe -f '^App.Billing' --json -p 4121\n"
		"  php-probe --stacks --duration=5s -p 4121 | rbt-to-flamegraph > calls.svg\n",
};

enum {
	OPTION_TARGET_REGEX = 256,
	OPTION_COUNT,
	OPTION_STACKS,
	OPTION_LIST,
	OPTION_JSON,
	OPTION_TOP,
	OPTION_DURATION,
	OPTION_BUFFER,
	OPTION_MAX_OVERHEAD,
	OPTION_VERSION,
};

enum {
	DEFAULT_TOP = 40,
	DEFAULT_MAX_OVERHEAD = 10,
	DEFAULT_BUFFER = 32 << 20,
	MIN_BUFFER = 64 << 10,
	MAX_BUFFER = 1 << 30,
};

// What is checked or compiled once all options are known.
struct given {
	const char *pids;
	const char *pgrep;
	const char *target_regex;
	const char *function;
	int targets;
	bool counts;
	bool has_stacks;
};

static probe_set parse_probes(const char *list)
{
	probe_set probes = 0;
	do {
		const struct str name = {list, strcspn(list, ",")};
		if (!probes_named(name))
			cli_usage_error(
				"--probe: there is no '%.*s'; give requests, compiles, calls, "
				"exceptions, errors, executes, all, or a name from --list",
				(int)name.len, name.data);
		probes |= probes_named(name);
		list += name.len;
	} while (*list++);
	return probes;
}

static uint32_t parse_buffer(const char *text)
{
	uint64_t wanted;
	if (!size_parse(text, &wanted) || wanted < MIN_BUFFER || wanted > MAX_BUFFER)
		cli_usage_error("--buffer: '%s' is not a size from 64K to 1G", text);
	uint32_t size = MIN_BUFFER;
	while (size < wanted)
		size *= 2;
	return size;
}

static int64_t parse_duration(const char *text)
{
	int64_t us;
	if (!duration_parse(text, &us) || us <= 0 || us > INT64_MAX / 2 / NS_PER_US)
		cli_usage_error("--duration: '%s' is not a time such as 500ms, 10s or 5m", text);
	return us * NS_PER_US;
}

static void take_option(struct options *opts, struct given *given, int option)
{
	given->targets += option == 'p' || option == 'P' || option == OPTION_TARGET_REGEX;
	switch (option) {
	case 'p':
		given->pids = optarg;
		break;
	case 'P':
		given->pgrep = optarg;
		break;
	case OPTION_TARGET_REGEX:
		given->target_regex = optarg;
		break;
	case OPTION_COUNT:
		given->counts = true;
		break;
	case OPTION_STACKS:
		given->has_stacks = true;
		break;
	case OPTION_LIST:
		opts->lists = true;
		break;
	case OPTION_JSON:
		opts->is_json = true;
		break;
	case 'o':
		opts->output_path = optarg;
		break;
	case 'e':
		opts->probes |= parse_probes(optarg);
		break;
	case 'f':
		given->function = optarg;
		break;
	case OPTION_TOP:
		opts->top = cli_row_limit("--top", optarg);
		break;
	case OPTION_DURATION:
		opts->duration_ns = parse_duration(optarg);
		break;
	case 'i':
		opts->duration_ns = cli_integer("-i", optarg, 1, INT_MAX) * NS_PER_MS;
		break;
	case 'l':
		opts->limit = (uint64_t)cli_integer("-l", optarg, 1, INT64_MAX);
		break;
	case OPTION_BUFFER:
		opts->buffer_size = parse_buffer(optarg);
		break;
	case OPTION_MAX_OVERHEAD:
		opts->max_overhead = (uint32_t)cli_integer("--max-overhead", optarg, 0, 100);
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

static void check_combination(const struct options *opts, const struct given *given)
{
	if (given->counts + given->has_stacks + opts->lists > 1)
		cli_usage_error("give only one of --count, --stacks and --list");
	if (opts->lists && (given->targets != 1 || given->pgrep || given->target_regex ||
	                    (opts->operands && opts->operands[1])))
		cli_usage_error("--list needs one file, or -p PID");
	if (given->targets != 1)
		cli_usage_error(
			"give one target: -p PID, -P ARGS, --target-regex=RE or -- COMMAND");
	if (opts->probes && (given->counts || given->has_stacks))
		cli_usage_error("--probe is for events; --count and --stacks are always of calls");
	if (opts->probes && given->function && !(opts->probes & PROBES_OF_CALLS))
		cli_usage_error("--function chooses among calls; add calls to --probe");
	if (given->has_stacks && opts->is_json)
		cli_usage_error("--stacks writes text; for JSON, pipe it into rbt-decode --json");
	if (given->counts && opts->limit)
		cli_usage_error(
			"--limit is for lines and samples; with --count, use --duration or --top");
	if (!given->counts && opts->top)
		cli_usage_error("--top is for --count; to stop after some lines, use --limit");
}

static void choose_probes(struct options *opts, const struct given *given)
{
	if (given->counts) {
		opts->mode = MODE_COUNT;
		opts->probes = PROBES_OF_CALLS | PROBE_BIT(PROBE_BAILOUT);
	} else if (given->has_stacks) {
		opts->mode = MODE_STACKS;
		opts->probes = PROBE_BIT(PROBE_FUNCTION_ENTRY);
	} else if (!opts->probes) {
		opts->probes =
			given->function ? PROBES_OF_CALLS : PROBES_ALL & ~PROBES_OF_EXECUTION;
	}
}

static void compile_patterns(struct options *opts, const struct given *given)
{
	struct error err = {0};
	if (given->function && !(opts->function = pattern_compile(given->function, &err)))
		cli_usage_error("--function: %s", err.message);
	if (given->pids && opts->lists)
		opts->pid = attach_parse_only_pid(given->pids, 0);
	else if (given->pids)
		opts->selector = attach_parse_pids(given->pids, &opts->pid);
	if (given->pgrep && !(opts->selector = selector_from_pgrep(given->pgrep, &err)))
		cli_usage_error("-P: %s", err.message);
	if (given->target_regex &&
	    !(opts->selector = selector_from_pattern(given->target_regex, &err)))
		cli_usage_error("--target-regex: %s", err.message);
}

struct options options_parse(int argc, char **argv)
{
	static const struct option known[] = {
		{"pid", required_argument, NULL, 'p'},
		{"pgrep", required_argument, NULL, 'P'},
		{"target-regex", required_argument, NULL, OPTION_TARGET_REGEX},
		{"count", no_argument, NULL, OPTION_COUNT},
		{"stacks", no_argument, NULL, OPTION_STACKS},
		{"list", no_argument, NULL, OPTION_LIST},
		{"json", no_argument, NULL, OPTION_JSON},
		{"output", required_argument, NULL, 'o'},
		{"probe", required_argument, NULL, 'e'},
		{"function", required_argument, NULL, 'f'},
		{"top", required_argument, NULL, OPTION_TOP},
		{"duration", required_argument, NULL, OPTION_DURATION},
		{"time-limit-ms", required_argument, NULL, 'i'},
		{"limit", required_argument, NULL, 'l'},
		{"buffer", required_argument, NULL, OPTION_BUFFER},
		{"max-overhead", required_argument, NULL, OPTION_MAX_OVERHEAD},
		{"quiet", no_argument, NULL, 'q'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, OPTION_VERSION},
		{0},
	};
	cli_init(&program);
	struct options opts = {.buffer_size = DEFAULT_BUFFER, .max_overhead = DEFAULT_MAX_OVERHEAD};
	struct given given = {0};
	for (int option; (option = cli_next_option(argc, argv, "+:p:P:o:e:f:i:l:qh", known)) != -1;)
		take_option(&opts, &given, option);
	opts.operands = optind < argc ? argv + optind : NULL;
	given.targets += optind < argc;
	check_combination(&opts, &given);
	choose_probes(&opts, &given);
	compile_patterns(&opts, &given);
	if (!opts.top)
		opts.top = opts.is_json ? SIZE_MAX : DEFAULT_TOP;
	if (!opts.limit)
		opts.limit = UINT64_MAX;
	return opts;
}

void options_free(struct options *opts)
{
	pattern_free(opts->function);
	if (opts->selector)
		selector_free(opts->selector);
}
