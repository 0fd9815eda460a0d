#include "cmd/php-probe/options.h"

#include "libcommon/base/clock.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/options/heap_options.h"

enum {
	DEFAULT_TOP = 40,
	DEFAULT_WINDOW_SECONDS = 10, // as DEFAULT_WINDOW_TEXT says
	DEFAULT_MAX_OVERHEAD = 10,
	DEFAULT_BUFFER = 32 << 20,
	MIN_BUFFER = 64 << 10,
	MAX_BUFFER = 1 << 30,
};

static void option_probes(const struct option_use *use)
{
	const char *list = use->text;
	do {
		const struct str name = {list, strcspn(list, ",")};
		if (!probes_named(name))
			cli_usage_error(
				"--probe: there is no '%.*s'; give requests, compiles, calls, "
				"exceptions, errors, executes, all, or a name from --list",
				(int)name.len, name.data);
		*(probe_set *)use->field |= probes_named(name);
		list += name.len;
	} while (*list++);
}

static void option_allocs(const struct option_use *use)
{
	const bool is_live = use->text && strcmp(use->text, "live") == 0;
	if (use->text && !is_live && strcmp(use->text, "total") != 0)
		option_refuse(use, "total or live");
	*(enum mode *)use->field = is_live ? MODE_LIVE : MODE_ALLOCATED;
}

#define NOT_FOR_ALLOCATIONS "count stacks list json probe function limit"

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.help = "Target:"},
	{.table = process_choice_rows, .at = AT(processes)},
	{.help = "Output (default: a line per event):"},
	{"count", 0, option_constant, AT(mode), .constant = MODE_COUNT,
         .excludes = "stacks list probe limit",
         .help = "calls, total time and net memory change per function"},
	{"stacks", 0, option_constant, AT(mode), .constant = MODE_STACKS, .excludes = "list probe",
         .help = "a text sample per call, for the rbt-* tools"},
	{"allocs", 0, option_allocs, AT(mode), "[total|live]", .excludes = NOT_FOR_ALLOCATIONS,
         .help = "a text sample per stack, for the rbt-* tools, with the bytes that it allocated, "
                 "or those that are still held at the end"},
	{"malloc", 0, option_flag, AT(with_malloc), .excludes = NOT_FOR_ALLOCATIONS,
         .help = "--allocs, and with it what C libraries allocate"},
	{"list", 0, option_flag, AT(lists), .help = "the probes that a file or process has"},
	{"json", 0, option_flag, AT(is_json), .help = "JSON: a line per event, or one object"},
	OPTION_OUTPUT_ROW(AT(output_path)),
	{.help = "Choosing:"},
	{"probe", 'e', option_probes, AT(probes), "NAME,...", .is_repeatable = true,
         .help = "probes, or groups: requests, compiles, calls, exceptions, errors, executes, all "
                 "(default: all but executes)"},
	{"function", 'f', option_pattern, AT(function), "RE",
         .help = "only calls of functions that match, as Class::method"},
	{"top", 0, option_rows, AT(top), "N", .needs = "count",
         .help = "rows of --count (default 40, all in JSON; 0 for all)"},
	{.help = "Limits:"},
	{"duration", 0, option_duration, AT(duration_ns), "TIME", .min = 1,
         .help = "stop after 500ms, 10s or 5m, say (default: never, but " DEFAULT_WINDOW_TEXT
                 " for --allocs on a running process)"},
	{"time-limit-ms", 'i', option_integer, AT(duration_ns), "N", .min = 1, .max = INT32_MAX,
         .constant = NS_PER_MS, .help = "the same, in milliseconds"},
	{"limit", 'l', option_integer, AT(limit), "N", "stop after N lines or samples", .min = 1},
	{"buffer", 0, option_size, AT(buffer_size), "SIZE", .min = MIN_BUFFER, .max = MAX_BUFFER,
         .help = "room for events that wait to be written (default 32M)"},
	{"max-overhead", 0, option_integer, AT(max_overhead), "N", .max = 100,
         .help = "stop tracing a process when the probes have used N percent of its "
                 "max_execution_time (default 10; 0 for never)"},
	{"max-pause", 0, option_duration, AT(max_pause_ns), "TIME", .min = 1, .max = DAY_NS,
         .help = "for --allocs=live: past this, resume a process without knowing what it holds "
                 "(default 1s and 4ms for each MiB; twice that for a COMMAND)"},
	{"quiet", 'q', option_flag, AT(is_quiet), .help = "no closing line"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "php-probe",
	.usage =
		"Usage: php-probe [OPTION]... -p PID | -P ARGS | --target-regex=RE | -- COMMAND...\n"
		"       php-probe --list FILE | --list -p PID\n"
		"Trace or count every call, request, exception and error, or every allocation.\n"
		"It needs root. Except for --allocs, it also needs a PHP with static probes that\n"
		"was started with USE_ZEND_DTRACE=1, which is set for a COMMAND.\n"
		"Each call or allocation takes microseconds longer while it is traced.\n",
	.options = options,
	.examples = "  php-probe --count -- php report.php\n"
		    "  php-probe -e requests,exceptions --target-regex='pool www'\n"
		    "  php-probe -f '^App.Billing' --json -p 4121\n"
		    "  php-probe --stacks --duration=5s -p 4121 | rbt-to-flamegraph > calls.svg\n"
		    "  php-probe --allocs=live -- php job.php | rbt-analyze\n",
	.max_operands = OPERANDS_UNLIMITED,
	.runs_command = true,
};

static void check_combination(const struct options *opts, size_t operand_count)
{
	const bool has_processes = opts->processes.pid || opts->processes.selector;
	if (opts->lists && (opts->processes.selector || operand_count + has_processes != 1))
		cli_usage_error("--list needs one file, or -p PID");
	if (has_processes == (operand_count > 0))
		cli_usage_error(
			"give one target: -p PID, -P ARGS, --target-regex=RE or -- COMMAND");
	if (opts->probes && opts->function && !(opts->probes & PROBES_OF_CALLS))
		cli_usage_error("--function chooses among calls; add calls to --probe");
	if (opts->max_pause_ns && opts->mode != MODE_LIVE)
		cli_usage_error("--max-pause is for --allocs=live; nothing else pauses a process");
	if (opts->mode == MODE_STACKS && opts->is_json)
		cli_usage_error("--stacks writes text; for JSON, pipe it into rbt-decode --json");
}

struct options probe_options_parse(int argc, char **argv)
{
	struct options opts = {.limit = UINT64_MAX,
	                       .buffer_size = DEFAULT_BUFFER,
	                       .max_overhead = DEFAULT_MAX_OVERHEAD};
	const struct operands operands = options_parse(&program, argc, argv, &opts);
	opts.operands = operands.count ? operands.words : NULL;
	check_combination(&opts, operands.count);
	if (opts.with_malloc && opts.mode == MODE_EVENTS)
		opts.mode = MODE_ALLOCATED;
	opts.has_default_window =
		opts.mode >= MODE_ALLOCATED && !opts.operands && !opts.duration_ns;
	if (opts.has_default_window)
		opts.duration_ns = DEFAULT_WINDOW_SECONDS * NS_PER_SECOND;
	if (opts.mode == MODE_COUNT)
		opts.probes = PROBES_OF_CALLS | PROBE_BIT(PROBE_BAILOUT);
	else if (opts.mode == MODE_STACKS)
		opts.probes = PROBE_BIT(PROBE_FUNCTION_ENTRY);
	else if (!opts.probes)
		opts.probes = opts.function ? PROBES_OF_CALLS : PROBES_ALL & ~PROBES_OF_EXECUTION;
	if (!opts.top)
		opts.top = opts.is_json ? SIZE_MAX : DEFAULT_TOP;
	return opts;
}

void options_free(struct options *opts)
{
	pattern_free(opts->function);
	process_choice_free(&opts->processes);
}
