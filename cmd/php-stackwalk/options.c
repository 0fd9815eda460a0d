#include "cmd/php-stackwalk/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cmd/php-stackwalk/extras_options.h"
#include "cmd/php-stackwalk/wrapper_lines.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/attach_options.h"

#define DEFAULT_RATE_HZ 99
// A period is stored in whole microseconds, in 32 bits.
#define MIN_PERIOD_NS NS_PER_US
#define MAX_PERIOD_NS (3600 * NS_PER_SECOND)
#define MAX_DURATION_MS (INT64_MAX / 2 / NS_PER_MS)

#define SEVERAL_PIDS \
	"several pids go in one -p, parted by commas: -p 4121,4122, or -p \"$(pgrep -d, php)\""

// For the integers that phpspy checks, and so has a line about.
static int64_t parse_integer(const struct option_use *use, int64_t min, int64_t max)
{
	wrapper_line_for_integer(use->row->letter, use->text, min);
	return option_parse_integer(use->name, use->text, min, max);
}

static void option_count(const struct option_use *use)
{
	*(size_t *)use->field = (size_t)parse_integer(use, 1, use->row->max);
}

static void option_rate(const struct option_use *use)
{
	*(int64_t *)use->field = NS_PER_SECOND / parse_integer(use, 1, INT64_MAX);
}

static void option_period(const struct option_use *use)
{
	*(int64_t *)use->field = parse_integer(use, 1, MAX_PERIOD_NS);
}

static void option_time_limit(const struct option_use *use)
{
	const int64_t ms = parse_integer(use, 0, INT64_MAX);
	*(int64_t *)use->field = MIN(ms, MAX_DURATION_MS) * NS_PER_MS;
}

// As in phpspy, whatever follows the digits is ignored.
static uint64_t parse_limit_leniently(const char *text)
{
	char *end;
	const int64_t value = strtoll(text, &end, 10);
	if (value < 0 || end == text)
		message_warn("-l '%s' is not a number of samples, so there is no limit", text);
	else if (*end)
		message_warn("-l '%s' is taken as %" PRId64, text, value);
	return (uint64_t)MAX(value, 0);
}

static void option_limit(const struct option_use *use)
{
	struct options *opts = use->field;
	opts->sampler.sample_limit =
		opts->dialect->is_lenient
			? parse_limit_leniently(use->text)
			: (uint64_t)option_parse_integer(use->name, use->text, 0, INT64_MAX);
}

// -1 gives UINT32_MAX, which is all frames.
static void option_depth(const struct option_use *use)
{
	const int64_t value = parse_integer(use, -1, INT64_MAX);
	*(uint32_t *)use->field = value < 0 || value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
}

static void free_pattern(const regex_t *pattern)
{
	if (pattern)
		regfree((regex_t *)pattern);
	free((regex_t *)pattern);
}

static void replace_pattern(const struct option_use *use, const regex_t **pattern)
{
	regex_t compiled;
	const int failure = regcomp(&compiled, use->text, REG_EXTENDED | REG_NOSUB | REG_NEWLINE);
	if (failure) {
		char reason[128];
		regerror(failure, &compiled, reason, sizeof(reason));
		cli_usage_error("%s needs a POSIX extended pattern, not '%s': %s", use->name,
		                use->text, reason);
	}
	free_pattern(*pattern);
	*pattern = memcpy(xcalloc(1, sizeof(compiled)), &compiled, sizeof(compiled));
}

static void option_library(const struct option_use *use)
{
	replace_pattern(use, use->field);
}

// Where phpspy goes by one part of the command line and drops another, our own dialect refuses.
static void refuse_unless_lenient(const struct options *opts, bool is_wrong, const char *message)
{
	if (is_wrong && !opts->dialect->is_lenient)
		cli_usage_error("%s", message);
}

static void option_filter(const struct option_use *use)
{
	struct options *opts = use->field;
	refuse_unless_lenient(
		opts, opts->text_filter.filter,
		"only one -f or -F can be given. Join patterns with |, or pipe the samples through rbt-filter");
	replace_pattern(use, &opts->text_filter.filter);
	opts->text_filter.is_filter_negated = use->row->letter == 'F';
}

// -p, -P and --target-regex. phpspy prefers the first to the others.
static void option_processes(const struct option_use *use)
{
	struct options *opts = use->field;
	struct option_use choice = *use;
	choice.field = &opts->processes;
	if (use->row->letter == 'p') {
		refuse_unless_lenient(opts, !options_name_command(opts), SEVERAL_PIDS);
		if (!strchr(use->text, ','))
			wrapper_line_for_integer('p', use->text, 1);
		option_pids(&choice);
		return;
	}
	refuse_unless_lenient(opts, option_is_given("pid") || opts->processes.selector,
	                      "name the processes with just one of -p, -P and --target-regex");
	if (!option_is_given("pid"))
		(use->row->letter == 'P' ? option_pgrep : option_target_regex)(&choice);
}

static void option_handler(const struct option_use *use)
{
	*(bool *)use->field = option_parse_choice(use->name, str_from(use->text), "fout|callgrind");
}

static void option_engine(const struct option_use *use)
{
	enum engine_kind *kind = use->field;
	for (*kind = 0; *kind < ENGINE_KIND_COUNT; ++*kind)
		if (strcmp(use->text, engine_name(*kind)) == 0)
			return;
	option_refuse(use, "auto, bpf, preempt, remote or pause");
}

static void option_php_version(const struct option_use *use)
{
	struct interpreter_hints *hints = use->field;
	const char *text = use->text;
	hints->layout_path = NULL;
	hints->layout = strlen(text) == 2
	                        ? layout_find((uint32_t)(text[0] - '0'), (uint32_t)(text[1] - '0'))
	                        : NULL;
	if (hints->layout || strcmp(text, "auto") == 0)
		return;
	wrapper_line("main_pid: Unrecognized PHP version (%s)", text);
	static struct buffer known;
	cli_usage_error("-V needs auto or a PHP version that this build knows (%s), not '%s'",
	                layout_list_versions("", &known), text);
}

static void option_address(const struct option_use *use)
{
	char *end;
	errno = 0;
	*(remote_addr *)use->field = strtoull(use->text, &end, 16);
	if (errno || *end || !isxdigit((unsigned char)*use->text))
		option_refuse(use, "a hexadecimal address");
}

static void option_fields(const struct option_use *use)
{
	struct options *opts = use->field;
	for (const char *letter = use->text; *letter; letter++) {
		if (*letter == 'p' || *letter == 'P')
			opts->sampler.with_pid = *letter == 'p';
		else if (*letter == 't' || *letter == 'T')
			opts->sampler.with_time = *letter == 't';
		else
			option_refuse(use, "the letters p (pid) or t (time)");
		opts->text_filter.keeps_pid |= *letter == 'p';
		opts->text_filter.keeps_time |= *letter == 't';
	}
}

static void option_request_function(const struct option_use *use)
{
	struct options *opts = use->field;
	if (!*use->text)
		option_refuse(use,
		              "a function's name as frames show it, such as App\\Worker::handle");
	APPEND(&opts->request_functions, use->text);
}

static void option_text_output(const struct option_use *use)
{
	if (str_ends_with(str_from(use->text), STR(".rbt")) ||
	    str_ends_with(str_from(use->text), STR(".rbt.gz")))
		cli_usage_error(
			"-o %s: this program writes text. For .rbt, pipe it through rbt-encode: "
			"php-stackwalk -p PID | rbt-encode > t.rbt",
			use->text);
	option_text(use);
}

static void option_dialect_version(const struct option_use *use)
{
	const struct options *opts = use->field;
	if (opts->dialect->version_line)
		cli_print_and_exit("%s\n", opts->dialect->version_line);
	option_version(use);
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.help = "What to sample:"},
	{"pid", 'p', option_processes, .value = "PID", IN_PHPSPY,
         .help = "this process or thread; or several processes, parted by commas as pgrep -d, prints them"},
	{"pgrep", 'P', option_processes, .value = "ARGS", IN_PHPSPY,
         .help = "every process that pgrep ARGS would list, as they come and go"},
	{"target-regex", 0, option_processes, .value = "RE",
         .help = "every process whose command line matches"},
	{"target-thread-regex", 0, option_pattern, AT(thread_names), "RE",
         .help = "only threads whose name matches"},
	FOLLOW_ROW(AT(processes.follows_descendants)),
	{"threads", 'T', option_count, AT(max_processes), "N",
         "at most N processes at a time (all)", .max = INT32_MAX, IN_PHPSPY},
	{"child-stdout", 'O', option_text, AT(launch.stdout_path), "FILE",
         "where COMMAND's output goes (our standard error)", IN_PHPSPY},
	{"child-stderr", 'E', option_text, AT(launch.stderr_path), "FILE",
         "where its errors go (our standard error)", IN_PHPSPY},

	{.help = "When and how:"},
	{"clock", 0, option_choice, AT(sampler.by_cpu_time), "wall|cpu",
         .help = "count waiting too, or only time on a CPU (wall)"},
	{"rate-hz", 'H', option_rate, AT(sampler.period_ns), "N", "samples a second (99)",
         IN_PHPSPY},
	{"sleep-ns", 's', option_period, AT(sampler.period_ns), "N",
         "the same, as a period in nanoseconds", IN_PHPSPY},
	{"limit", 'l', option_limit, .value = "N", .help = "stop after N samples", IN_PHPSPY},
	{"time-limit-ms", 'i', option_time_limit, AT(sampler.duration_ns), "N",
         "stop after N milliseconds", IN_PHPSPY},
	{"engine", 0, option_engine, AT(sampler.engine), "NAME",
         .help = "auto, bpf, preempt, remote or pause (auto: bpf where it is permitted, or else preempt)"},
	{"pause-process", 'S', option_constant, AT(sampler.engine), .constant = ENGINE_PAUSE,
         .help = "the same as --engine=pause", IN_PHPSPY},
	{"php-version", 'V', option_php_version, AT(attach.hints), "XY",
         "use the layout of PHP X.Y (auto)", IN_PHPSPY},
	{"addr-executor-globals", 'x', option_address, AT(attach.hints.executor_globals), "HEX",
         "the address that php-eg-addr prints (found)", IN_PHPSPY},
	{"addr-sapi-globals", 'a', option_address, AT(attach.hints.sapi_globals), "HEX",
         "where PHP keeps what -r reads (found)", IN_PHPSPY},
	{"libname-awk-patt", 'w', option_library, AT(attach.hints.library), "RE",
         "which library is PHP, if several are loaded", IN_PHPSPY},

	{.help = "What to print:"},
	{"top", 't', option_flag, AT(shows_top),
         .help = "a live table of functions: q quits, p freezes it", IN_PHPSPY},
	{"output", 'o', option_text_output, AT(output_path), "FILE",
         "write the text there, not to standard output", IN_PHPSPY},
	{"single-line", '1', option_flag, AT(text_filter.is_single_line),
         .help = "each sample on one line", IN_PHPSPY},
	{"max-depth", 'n', option_depth, AT(sampler.style.max_depth), "N",
         "keep only the innermost N frames", IN_PHPSPY},
	{"max-depth-outer", 'N', option_depth, AT(sampler.style.outer_depth), "N",
         .help = "keep the outermost N frames"},
	{"filter", 'f', option_filter, .value = "RE", .help = "only samples that match", IN_PHPSPY},
	{"filter-negate", 'F', option_filter, .value = "RE", .help = "only samples that do not",
         IN_PHPSPY},
	{"buffer-size", 'b', option_count, AT(text_filter.max_bytes), "N",
         "drop samples of over N bytes", .max = INT64_MAX, IN_PHPSPY},
	{"continue-on-error", 'c', option_flag, AT(text_filter.cuts_to_fit),
         .help = "cut them instead", IN_PHPSPY},

	{.help = "Requests and calls:"},
	{"bare", .help = "only stacks: no request, route, call, state, time, pid or records"},
	{"rules", 0, option_text, AT(rules_path), "FILE", .min = 1, .is_once = true,
         .help = "more rules for routes, jobs and calls; see pipespy-rules(5)"},
	{"request-function", 0, option_request_function, .value = "NAME", .is_repeatable = true,
         .help = "in a long-running worker, each run of that function is a request"},
	{"exact", 0, option_flag, AT(sampler.is_exact),
         .help = "count every request and call, with uprobes (root)"},

	{.help = "Add to each sample:"},
	{.table = extras_option_rows, .at = AT(extras)},
	{"verbose-fields", 'd', option_fields, .value = "pt",
         .help = "the pid (p) and the time (t); P and T leave them out", IN_PHPSPY},
	{"opcodes", 0, option_flag, AT(sampler.style.naming.with_opcode),
         .help = "the instruction that each frame is running"},
	{"native", .help = "C frames too; without bpf, pauses a running target briefly"},
	{"native-anytime", 0, option_flag, AT(sampler.native.is_anytime),
         .help = "the same, also while no PHP code is running"},

	{.table = attach_option_rows, .at = AT(attach)},

	{.help = ""},
	{"phpspy", .help = "use phpspy's defaults, messages and exit statuses"},
	{"event-handler", 'j', option_handler, AT(writes_callgrind), "NAME",
         "fout for text (the default), or callgrind", IN_PHPSPY},
	{"event-handler-opts", 'J', .value = "S",
         .help = "ignored: samples are always written whole", IN_PHPSPY},
	{"comment", '#', .value = "TEXT", .help = "ignored", IN_PHPSPY},
	{"nothing", '@', .help = "ignored", IN_PHPSPY},
	{"quiet", 'q', .help = "print no messages, except about bad usage", IN_PHPSPY},
	{"help", 'h', option_help, .help = "show this help", IN_PHPSPY},
	{"version", 'v', option_dialect_version, .help = "show the version", IN_PHPSPY},
	{0},
};

static const struct program program = {
	.name = "php-stackwalk",
	.usage =
		"Usage: php-stackwalk [OPTION...] -p PID[,PID...]\n"
		"       php-stackwalk [OPTION...] -P PGREP_ARGS\n"
		"       php-stackwalk [OPTION...] -- COMMAND...\n"
		"Sample PHP's call stack, request, route and call, and print them as phpspy text.\n",
	.options = options,
	.examples = "  php-stackwalk -p 4121 -l 1                        where is it now?\n"
		    "  php-stackwalk -P php-fpm -i 60000 | rbt-report    what is slow, and why?\n"
		    "  php-stackwalk -p 4121 | rbt-encode > t.rbt        record until Ctrl-C\n"
		    "  php-stackwalk -t -P php-fpm                       watch a pool\n"
		    "  php-stackwalk -H 1000 -- php job.php | rbt-analyze\n",
	.max_operands = OPERANDS_UNLIMITED,
	.runs_command = true,
	.overrides_silently = true,   // scripts for phpspy put their defaults first
	.usage_status = EXIT_FAILURE, // as phpspy's
};

static struct options defaults_of(const struct dialect *dialect)
{
	const bool is_bare = dialect->is_bare || option_is_given("bare");
	return (struct options){
		.dialect = dialect,
		.launch = {.stdout_path = dialect->child_stdout,
	                   .stderr_path = dialect->child_stderr},
		.output_path = "-",
		.sampler.period_ns = NS_PER_SECOND / DEFAULT_RATE_HZ,
		.sampler.idle_ticks_count = dialect->idle_ticks_count,
		.sampler.with_pid = !is_bare,
		.sampler.with_time = !is_bare,
		.sampler.with_state = !is_bare,
		.sampler.with_requests = !is_bare,
		.sampler.style = {.max_depth = UINT32_MAX,
	                          .shows_collector = dialect->shows_collector,
	                          .naming = dialect->naming},
		.attach.any_thread_will_do = true,
		.extras = {.request.has_routed_uri = dialect->has_routed_uri,
	                   .trace_every = 1,
	                   .trace_limits = {.depth = 2,
	                                    .items = 16,
	                                    .characters = 200,
	                                    .bytes = 64 * 1024UL}},
		.text_filter.states_period = dialect->states_period,
	};
}

static void settle_sampling(struct options *opts)
{
	struct sampler_options *sampler = &opts->sampler;
	sampler->period_ns = MAX(sampler->period_ns, MIN_PERIOD_NS);
	sampler->style.keeps_outer =
		option_is_given("max-depth-outer") && sampler->style.outer_depth != UINT32_MAX;
	if (sampler->style.keeps_outer && sampler->style.max_depth == UINT32_MAX)
		sampler->style.max_depth = 0;

	const struct extras_plan *plan = &opts->extras;
	if (plan->traced_count == 0 && (plan->trace_every > 1 || plan->trace_function.len > 0))
		cli_usage_error("--trace-var-every and --trace-var-on-function need a --trace-var");
	if (plan->with_request || plan->with_memory || extras_plan_has_variables(plan))
		sampler->extras = plan;
}

// What keeps records out of the output, or NULL. Each leaves a part of a trace, or none.
static const char *option_against_records(const struct options *opts)
{
	return opts->shows_top                    ? "-t"
	       : opts->writes_callgrind           ? "-j callgrind"
	       : opts->text_filter.is_single_line ? "-1"
	       : opts->text_filter.filter         ? "-f or -F"
	       : opts->text_filter.max_bytes      ? "-b"
	                                          : NULL;
}

static void load_rules(struct options *opts)
{
	struct error err = {0};
	opts->extras.rules = opts->rules = rules_new();
	opts->sampler.extras = &opts->extras;
	if (opts->rules_path && !rules_add_file(opts->rules, opts->rules_path, &err))
		cli_usage_error("%s", err.message);
	for (size_t i = 0; i < opts->request_functions.count; i++)
		if (!rules_add_request_function(opts->rules,
		                                str_from(opts->request_functions.items[i]), &err))
			cli_usage_error("--request-function: %s", err.message);
}

// --exact follows a command with ptrace, so nothing else can pause it.
static void require_kernel_engine(struct sampler_options *sampler)
{
	if (sampler->engine == ENGINE_PAUSE)
		cli_usage_error("--exact cannot pause a command that it launches. Leave out -S or "
		                "--engine, or start the command yourself and use -p");
	if (sampler->engine == ENGINE_AUTO)
		sampler->engine = ENGINE_BPF;
}

static void settle_requests(struct options *opts)
{
	struct sampler_options *sampler = &opts->sampler;
	const char *against_records = option_against_records(opts);
	const char *against_requests = opts->dialect->is_bare                      ? "--phpspy"
	                               : !sampler->with_requests                   ? "--bare"
	                               : opts->shows_top || opts->writes_callgrind ? against_records
	                                                                           : NULL;
	const char *wish = sampler->is_exact               ? "--exact"
	                   : opts->rules_path              ? "--rules"
	                   : opts->request_functions.count ? "--request-function"
	                                                   : NULL;
	if (wish && against_requests)
		cli_usage_error("%s cannot go with %s, which leaves out requests and calls", wish,
		                against_requests);
	if (sampler->is_exact && against_records)
		cli_usage_error(
			"--exact cannot go with %s, which leaves out the records that it makes",
			against_records);
	if (sampler->is_exact && options_name_command(opts))
		require_kernel_engine(sampler);
	sampler->with_requests = !against_requests;
	sampler->with_records = !against_requests && !against_records;
	if (sampler->with_requests)
		load_rules(opts);
}

static void settle_target(struct options *opts)
{
	const char *operand = opts->launch.argv[0];
	if (options_name_command(opts) && !operand) {
		wrapper_line(WRAPPER_NO_TARGET);
		cli_usage_error(
			"name a process with -p PID, a pool with -P, or a command after --");
	}
	if (!options_name_command(opts) && operand && !opts->dialect->is_lenient) {
		uint64_t number;
		if (option_is_given("pid") && scan_whole_number(str_from(operand), &number))
			cli_usage_error(SEVERAL_PIDS);
		cli_usage_error("'%s' belongs to no option. A value with spaces needs quotes, and "
		                "a command cannot go with -p, -P or --target-regex",
		                operand);
	}
	if (opts->attach.thread && !opts->processes.pid)
		cli_usage_error("--tid goes with -p and one pid");
	opts->sampler.is_one_process = !options_name_many(opts);
	opts->text_filter.keeps_pid |= options_name_many(opts);
	opts->attach.patience = opts->processes.pid ? ATTACH_WAIT_IF_YOUNG : ATTACH_WAIT_FOR_EVER;
}

static void prepare_top(struct options *opts)
{
	const bool has_output = strcmp(opts->output_path, "-") != 0;
	refuse_unless_lenient(opts, has_output,
	                      "-t and -o exclude each other: with -t no trace is written");
	if (opts->writes_callgrind)
		cli_usage_error("-t and -j callgrind exclude each other");
	if (has_output)
		message_warn("ignoring -o: with -t no trace is written");
	opts->output_path = "-";
	opts->text_filter.is_single_line = false;
	// So that a function is one row.
	opts->sampler.style.naming.at_first_line = true;
}

// A table or a call graph has no place for a sample's comments, though a filter sees most of them.
static void warn_of_unshown_comments(const struct options *opts)
{
	static const struct {
		const char *name;
		const char *label;
	} adders[] = {
		{"request-info", "-r"},       {"memory-usage", "-m"},   {"peek-var", "-e"},
		{"peek-global", "-g"},        {"peek-pdo", "-D"},       {"verbose-fields", "-d"},
		{"trace-var", "--trace-var"}, {"opcodes", "--opcodes"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(adders); i++)
		if (option_is_given(adders[i].name) &&
		    (!opts->text_filter.filter || strcmp(adders[i].label, "-d") == 0))
			message_warn("%s adds nothing with %s, which shows only frames",
			             adders[i].label, opts->shows_top ? "-t" : "-j callgrind");
}

static void prepare_native(struct sampler_options *sampler)
{
	if (sampler->engine == ENGINE_PREEMPT || sampler->engine == ENGINE_REMOTE)
		cli_usage_error("--native needs the target's registers, which --engine=%s cannot "
		                "get. Leave --engine out",
		                engine_name(sampler->engine));
	sampler->style.shows_collector = false; // its C frames show it
	struct error err = {0};
	sampler->native.cache = native_cache_new(&err);
	if (!sampler->native.cache) {
		error_prefix(&err, "--native");
		exit(cli_fail(&err));
	}
}

void parse_options(int argc, char **argv, struct options *opts)
{
	const struct operands command = options_read(&program, argc, argv);
	const bool is_phpspy =
		option_is_given("phpspy") || strcmp(program_invocation_short_name, "phpspy") == 0;
	const struct dialect *dialect = is_phpspy ? &phpspy_dialect : &own_dialect;
	*opts = defaults_of(dialect);
	opts->argv = argv;
	opts->launch.argv = command.words;
	const bool is_quiet = option_is_given("quiet");
	message_set_quiet(is_quiet && dialect->is_lenient);
	if (!is_quiet && dialect->has_wrapper_lines)
		wrapper_lines_enable();

	options_apply(opts, dialect->is_lenient);
	if (opts->shows_top)
		prepare_top(opts);
	settle_sampling(opts);
	settle_requests(opts);
	settle_target(opts);
	if (option_is_given("native") || opts->sampler.native.is_anytime)
		prepare_native(&opts->sampler);
	message_set_quiet(is_quiet);
	if (!dialect->is_lenient && (opts->shows_top || opts->writes_callgrind))
		warn_of_unshown_comments(opts);
}

void options_free(struct options *opts)
{
	process_choice_free(&opts->processes);
	sample_source_unprepare(&opts->sampler);
	extras_plan_free(&opts->extras);
	pattern_free(opts->thread_names);
	free(opts->request_functions.items);
	if (opts->rules)
		rules_free(opts->rules);
	if (opts->sampler.native.cache)
		native_cache_free(opts->sampler.native.cache);
	free_pattern(opts->text_filter.filter);
	free_pattern(opts->attach.hints.library);
}
