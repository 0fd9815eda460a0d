#include "cmd/php-stackwalk/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cmd/php-stackwalk/extras_options.h"
#include "cmd/php-stackwalk/help.h"
#include "cmd/php-stackwalk/option_reader.h"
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

enum {
	OPTION_ENGINE = 256,
	OPTION_TARGET_REGEX,
	OPTION_THREAD_REGEX,
	OPTION_FOLLOW,
	OPTION_CLOCK,
	OPTION_PHPSPY,
	OPTION_OPCODES,
	OPTION_NATIVE,
	OPTION_NATIVE_ANYTIME,
};

static const struct cli_program program = {
	.name = "php-stackwalk",
	.usage_status = EXIT_FAILURE, // as phpspy's
	.help = help_text,
};

static const char short_options[] =
	"+:p:P:T:H:s:l:i:n:d:o:O:E:SV:x:qhvN:1b:cf:F:w:j:J:t#:@" EXTRAS_SHORT_OPTIONS;

static const struct option long_options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"pgrep", required_argument, NULL, 'P'},
	{"target-regex", required_argument, NULL, OPTION_TARGET_REGEX},
	{"target-thread-regex", required_argument, NULL, OPTION_THREAD_REGEX},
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
	{"libname-awk-patt", required_argument, NULL, 'w'},
	{"max-depth-outer", required_argument, NULL, 'N'},
	{"opcodes", no_argument, NULL, OPTION_OPCODES},
	{"native", no_argument, NULL, OPTION_NATIVE},
	{"native-anytime", no_argument, NULL, OPTION_NATIVE_ANYTIME},
	{"single-line", no_argument, NULL, '1'},
	{"buffer-size", required_argument, NULL, 'b'},
	{"continue-on-error", no_argument, NULL, 'c'},
	{"filter", required_argument, NULL, 'f'},
	{"filter-negate", required_argument, NULL, 'F'},
	{"event-handler", required_argument, NULL, 'j'},
	{"event-handler-opts", required_argument, NULL, 'J'},
	{"top", no_argument, NULL, 't'},
	{"comment", required_argument, NULL, '#'},
	{"nothing", no_argument, NULL, '@'},
	{"phpspy", no_argument, NULL, OPTION_PHPSPY},
	{"quiet", no_argument, NULL, 'q'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'v'},
	EXTRAS_LONG_OPTIONS,
	ATTACH_LONG_OPTIONS,
	{0},
};

// Scripts that were written for phpspy 0.8 may abbreviate these in any way that it took.
static bool is_in_phpspy(int option)
{
	return option < OPTION_ENGINE && option != 'N' && option != 'D';
}

static int64_t parse_integer(const char *option, const char *text, int64_t min, int64_t max)
{
	wrapper_line_for_integer(option, text, min);
	return cli_integer(option, text, min, max);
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

// -1 gives UINT32_MAX, which is all frames.
static uint32_t parse_depth(const char *option, const char *text)
{
	const int64_t value = parse_integer(option, text, -1, INT64_MAX);
	return value < 0 || value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
}

static void free_pattern(const regex_t *pattern)
{
	if (pattern)
		regfree((regex_t *)pattern);
	free((regex_t *)pattern);
}

static void replace_pattern(int option, const char *text, const regex_t **pattern)
{
	regex_t compiled;
	const int failure = regcomp(&compiled, text, REG_EXTENDED | REG_NOSUB | REG_NEWLINE);
	if (failure) {
		char reason[128];
		regerror(failure, &compiled, reason, sizeof(reason));
		cli_usage_error("-%c needs a POSIX extended pattern, not '%s': %s", option, text,
		                reason);
	}
	free_pattern(*pattern);
	*pattern = memcpy(xcalloc(1, sizeof(compiled)), &compiled, sizeof(compiled));
}

static bool names_callgrind(const char *handler)
{
	const bool is_callgrind = strcmp(handler, "callgrind") == 0;
	if (!is_callgrind && strcmp(handler, "fout") != 0)
		cli_usage_error("-j needs fout or callgrind, not '%s'", handler);
	return is_callgrind;
}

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
	wrapper_line("main_pid: Unrecognized PHP version (%s)", text);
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
		value = NS_PER_SECOND / parse_integer("-H", optarg, 1, INT64_MAX);
		sampler->period_ns = MAX(value, MIN_PERIOD_NS);
		break;
	case 's':
		value = parse_integer("-s", optarg, 1, MAX_PERIOD_NS);
		sampler->period_ns = MAX(value, MIN_PERIOD_NS);
		break;
	case 'i':
		value = parse_integer("-i", optarg, 0, INT64_MAX);
		sampler->duration_ns = MIN(value, MAX_DURATION_MS) * NS_PER_MS;
		break;
	case 'n':
		sampler->style.max_depth = parse_depth("-n", optarg);
		break;
	case 'N':
		sampler->style.outer_depth = parse_depth("-N", optarg);
		sampler->style.keeps_outer = sampler->style.outer_depth != UINT32_MAX;
		break;
	case OPTION_OPCODES:
		sampler->style.naming.with_opcode = true;
		break;
	case OPTION_NATIVE:
		break;
	case OPTION_NATIVE_ANYTIME:
		sampler->native.is_anytime = true;
		break;
	case 'w':
		replace_pattern(option, optarg, &sampler->attach.hints.library);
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
		sampler->attach.hints.layout_path = NULL;
		break;
	case 'x':
		sampler->attach.hints.executor_globals = parse_address("-x", optarg);
		break;
	case 'a':
		sampler->attach.hints.sapi_globals = parse_address("-a", optarg);
		break;
	default:
		if (!attach_parse_option(option, optarg, &sampler->attach))
			parse_extras_option(option, sampler);
		break;
	}
}

static void parse_output_option(int option, struct options *opts)
{
	switch (option) {
	case 'o':
		opts->output_path = parse_output(optarg);
		break;
	case 'O':
		opts->launch.stdout_path = optarg;
		break;
	case 'E':
		opts->launch.stderr_path = optarg;
		break;
	case '1':
		opts->text_filter.is_single_line = true;
		break;
	case 'b':
		opts->text_filter.max_bytes = (size_t)parse_integer("-b", optarg, 1, INT64_MAX);
		break;
	case 'c':
		opts->text_filter.cuts_to_fit = true;
		break;
	case 'f':
	case 'F':
		replace_pattern(option, optarg, &opts->text_filter.filter);
		opts->text_filter.is_filter_negated = option == 'F';
		break;
	case 'j':
		opts->writes_callgrind = names_callgrind(optarg);
		break;
	case 't':
		opts->shows_top = true;
		break;
	default:
		parse_sampler_option(option, &opts->sampler);
		break;
	}
}

static void complain(const struct given_option *given, const struct dialect *dialect)
{
	const char letter[] = {'-', given->letter, '\0'};
	const char *name = given->word ? given->word : letter;
	if (given->code == OPTION_LACKS_VALUE)
		cli_usage_error("%s needs a value", name);
	const bool has_spare_value = given->word && given->letter;
	const char *or_ambiguous = given->word ? " or ambiguous" : "";
	if (!dialect->is_lenient && has_spare_value)
		cli_usage_error("%s: that option takes no value", name);
	if (!dialect->is_lenient)
		cli_usage_error("unknown%s option %s", or_ambiguous, name);
	if (has_spare_value)
		message_warn("ignoring %s: that option takes no value", name);
	else
		message_warn("ignoring the unknown%s option %s", or_ambiguous, name);
}

_Noreturn static void print_version(const struct dialect *dialect)
{
	if (!dialect->version_line)
		cli_print_version();
	exit(puts(dialect->version_line) >= 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void replace_thread_names(struct options *opts, const char *text)
{
	struct error err = {0};
	pattern_free(opts->thread_names);
	opts->thread_names = pattern_compile(text, &err);
	if (!opts->thread_names)
		cli_usage_error("--target-thread-regex: %s", err.message);
}

static void replace_pids(struct options *opts, const char *text)
{
	if (!strchr(text, ','))
		wrapper_line_for_integer("-p", text, 1);
	if (opts->selector)
		selector_free(opts->selector);
	opts->pid = 0;
	opts->selector = attach_parse_pids(text, &opts->pid);
}

static void parse_option(const struct given_option *given, struct options *opts)
{
	optarg = given->value;
	switch (given->code) {
	case OPTION_UNKNOWN:
	case OPTION_LACKS_VALUE:
		complain(given, opts->dialect);
		break;
	case 'p':
		replace_pids(opts, optarg);
		break;
	case 'l':
		opts->sampler.sample_limit =
			opts->dialect->is_lenient
				? parse_limit_leniently(optarg)
				: (uint64_t)cli_integer("-l", optarg, 0, INT64_MAX);
		break;
	case OPTION_THREAD_REGEX:
		replace_thread_names(opts, optarg);
		break;
	case OPTION_FOLLOW:
		opts->follows_descendants = true;
		break;
	case 'T':
		opts->max_processes = (size_t)parse_integer("-T", optarg, 1, INT32_MAX);
		break;
	case 'h':
		cli_print_help();
	case 'v':
		print_version(opts->dialect);
	default:
		parse_output_option(given->code, opts);
		break;
	}
}

// The last option with either code, or NULL.
static const struct given_option *find_either(const struct command_line *line, int code, int other)
{
	for (size_t i = line->count; i-- > 0;)
		if (line->options[i].code == code || line->options[i].code == other)
			return &line->options[i];
	return NULL;
}

static bool is_given(const struct command_line *line, int code)
{
	return find_either(line, code, code);
}

static bool hides_pid(const struct command_line *line)
{
	for (size_t i = 0; i < line->count; i++)
		if (line->options[i].code == 'd' && strchr(line->options[i].value, 'P'))
			return true;
	return false;
}

static size_t count_either(const struct command_line *line, int code, int other)
{
	size_t count = 0;
	for (size_t i = 0; i < line->count; i++)
		count += line->options[i].code == code || line->options[i].code == other;
	return count;
}

// In each of these cases, phpspy goes by one part of the command line and drops the other.
static void refuse_unused_parts(const struct command_line *line, const struct options *opts)
{
	const size_t by_pid = count_either(line, 'p', 'p');
	const size_t by_pattern = count_either(line, 'P', OPTION_TARGET_REGEX);
	const char *operand = line->operands[0];
	uint64_t number;
	if (by_pid + by_pattern > 1 && by_pattern > 0)
		cli_usage_error("name the processes with just one of -p, -P and --target-regex");
	if (by_pid > 1 || (by_pid && operand && scan_whole_number(str_from(operand), &number)))
		cli_usage_error("several pids go in one -p, parted by commas: -p 4121,4122, or "
		                "-p \"$(pgrep -d, php)\"");
	if (by_pid + by_pattern > 0 && operand)
		cli_usage_error("'%s' belongs to no option. A value with spaces needs quotes, and "
		                "a command cannot go with -p, -P or --target-regex",
		                operand);
	if (count_either(line, 'f', 'F') > 1)
		cli_usage_error("only one -f or -F can be given. Join patterns with |, or pipe "
		                "the samples through rbt-filter");
	if (opts->shows_top && strcmp(opts->output_path, "-") != 0)
		cli_usage_error("-t and -o exclude each other: with -t no trace is written");
}

static struct options defaults_of(const struct dialect *dialect)
{
	return (struct options){
		.dialect = dialect,
		.launch = {.stdout_path = dialect->child_stdout,
	                   .stderr_path = dialect->child_stderr},
		.output_path = "-",
		.sampler.period_ns = NS_PER_SECOND / DEFAULT_RATE_HZ,
		.sampler.idle_ticks_count = dialect->idle_ticks_count,
		.sampler.style = {.max_depth = UINT32_MAX,
	                          .shows_collector = dialect->shows_collector,
	                          .naming = dialect->naming},
		.sampler.attach.any_thread_will_do = true,
		.text_filter.states_period = dialect->states_period,
	};
}

static void choose_target(const struct command_line *line, struct options *opts)
{
	const struct given_option *pool = find_either(line, 'P', OPTION_TARGET_REGEX);
	const bool has_pids = opts->pid || opts->selector;
	if (!has_pids && !pool && !line->operands[0]) {
		wrapper_line(WRAPPER_NO_TARGET);
		cli_usage_error(
			"name a process with -p PID, a pool with -P, or a command after --");
	}
	if (opts->sampler.attach.thread && !opts->pid)
		cli_usage_error("--tid goes with -p and one pid");
	opts->launch.argv = line->operands;
	if (!has_pids && pool)
		opts->selector = attach_parse_selector(pool->code == 'P', pool->value);
	opts->sampler.with_pid |=
		opts->dialect->states_pool_pids && options_name_many(opts) && !hides_pid(line);
	opts->sampler.attach.patience = opts->pid ? ATTACH_WAIT_IF_YOUNG : ATTACH_WAIT_FOR_EVER;
}

static void prepare_top(struct options *opts)
{
	if (strcmp(opts->output_path, "-") != 0)
		message_warn("ignoring -o: with -t no trace is written");
	opts->output_path = "-";
	opts->text_filter.is_single_line = false;
	// So that a function is one row.
	opts->sampler.style.naming.at_first_line = true;
}

// A table or a call graph has no place for a sample's comments, though a filter sees most of them.
static void warn_of_unshown_comments(const struct command_line *line, const struct options *opts)
{
	static const struct {
		int code;
		const char *name;
	} adders[] = {
		{'r', "-r"},
		{'m', "-m"},
		{'e', "-e"},
		{'g', "-g"},
		{'D', "-D"},
		{'d', "-d"},
		{OPTION_TRACE_VAR, "--trace-var"},
		{OPTION_OPCODES, "--opcodes"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(adders); i++)
		if (is_given(line, adders[i].code) &&
		    (!opts->text_filter.filter || adders[i].code == 'd'))
			message_warn("%s adds nothing with %s, which shows only frames",
			             adders[i].name, opts->shows_top ? "-t" : "-j callgrind");
}

static void prepare_native(struct sampler_options *sampler)
{
	if (sampler->engine != ENGINE_AUTO && sampler->engine != ENGINE_PAUSE)
		cli_usage_error("--native needs the target's registers, which --engine=%s cannot "
		                "get. Leave --engine out",
		                engine_name(sampler->engine));
	sampler->engine = ENGINE_PAUSE;
	sampler->style.shows_collector = false; // its C frames show it
	struct error err = {0};
	sampler->native.cache = native_cache_new(&err);
	if (!sampler->native.cache) {
		error_prefix(&err, "--native");
		exit(cli_fail(&err));
	}
}

struct options parse_options(int argc, char **argv)
{
	cli_init(&program);
	const struct command_line line =
		read_command_line(argc, argv, short_options, long_options, is_in_phpspy);
	const bool is_phpspy = is_given(&line, OPTION_PHPSPY) ||
	                       strcmp(program_invocation_short_name, "phpspy") == 0;
	struct options opts = defaults_of(is_phpspy ? &phpspy_dialect : &own_dialect);
	opts.argv = argv;
	const bool is_quiet = is_given(&line, 'q');
	if (is_quiet && opts.dialect->is_lenient)
		message_set_quiet(true);
	if (!is_quiet && opts.dialect->has_wrapper_lines)
		wrapper_lines_enable();

	for (size_t i = 0; i < line.count; i++)
		parse_option(&line.options[i], &opts);
	if (!opts.dialect->is_lenient)
		refuse_unused_parts(&line, &opts);
	if (opts.sampler.style.keeps_outer && opts.sampler.style.max_depth == UINT32_MAX)
		opts.sampler.style.max_depth = 0;
	if (opts.shows_top && opts.writes_callgrind)
		cli_usage_error("-t and -j callgrind exclude each other");
	if (opts.shows_top)
		prepare_top(&opts);
	finish_extras_options(&opts.sampler, opts.dialect->has_routed_uri);
	choose_target(&line, &opts);
	if (find_either(&line, OPTION_NATIVE, OPTION_NATIVE_ANYTIME))
		prepare_native(&opts.sampler);
	if (is_quiet)
		message_set_quiet(true);
	if (!opts.dialect->is_lenient && (opts.shows_top || opts.writes_callgrind))
		warn_of_unshown_comments(&line, &opts);
	free(line.options);
	return opts;
}

void options_free(struct options *opts)
{
	if (opts->selector)
		selector_free(opts->selector);
	pattern_free(opts->thread_names);
	if (opts->sampler.native.cache)
		native_cache_free(opts->sampler.native.cache);
	free_pattern(opts->text_filter.filter);
	free_pattern(opts->sampler.attach.hints.library);
}
