#include "cmd/php-watch/options.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/options/rule_options.h"
#include "libcommon/target/rules/rules.h"

enum {
	MIN_POLL_MS = 100,
	MAX_POLL_MS = 3600 * 1000,
	MAX_PAUSE_SECONDS = 24 * 3600,
	MAX_MULTIPLIER = 100,
	MAX_PER_HOUR = 1000000,
	MAX_BEFORE_SECONDS = 3600,
	MAX_BEFORE_SAMPLES = 100000,
	MAX_TRACE_RATE = 1000,
};

// The row's constant is the kind.
static struct trigger parse_trigger(const struct option_use *use)
{
	struct error err = {0};
	struct trigger trigger;
	if (!trigger_parse((enum trigger_kind)use->row->constant, use->text, &trigger, &err))
		cli_usage_error("%s '%s': %s", use->name, use->text, err.message);
	trigger.option = use->row->name;
	return trigger;
}

static void option_trigger(const struct option_use *use)
{
	struct options *opts = use->field;
	if (opts->trigger_count == MAX_TRIGGERS)
		cli_usage_error("there can be at most %d triggers", MAX_TRIGGERS);
	opts->triggers[opts->trigger_count++] = parse_trigger(use);
	opts->watches[use->row->constant] = true;
}

static void option_level(const struct option_use *use)
{
	*(double *)use->field = (double)parse_trigger(use).level;
}

static void option_actions(const struct option_use *use)
{
	AUTO(buffer_free) struct buffer names = {0};
	for (enum action action = 0; action < ACTION_COUNT; action++)
		buffer_printf(&names, "%s%s", action ? "|" : "", action_name(action));
	struct str rest = str_from(use->text);
	do
		*(action_set *)use->field |= action_bit((enum action)option_parse_choice(
			use->name, scan_field(&rest, STR(",")), buffer_cstring(&names)));
	while (rest.len > 0);
}

static void option_rate(const struct option_use *use)
{
	*(int64_t *)use->field =
		NS_PER_SECOND / option_parse_integer(use->name, use->text, 1, MAX_TRACE_RATE);
}

#define AT(field) OPTION_FIELD(struct options, field)
// clang-format off
#define TRIGGER_ROW(name, kind, value_name, text) \
	{name, 0, option_trigger, .value = (value_name), .help = (text), .constant = (kind), \
	 .is_repeatable = true}
#define ACTIONS_ROW(name, field, text) \
	{name, 0, option_actions, AT(field), "ACTION,...", text, .is_repeatable = true}
// clang-format on

static const struct option_row options[] = {
	{.help = "Targets:"},
	{.table = process_choice_rows, .at = AT(processes)},
	FOLLOW_ROW(AT(processes.follows_descendants)),
	{"poll-interval", 0, option_integer, AT(poll_ns), "MS",
         "how often to look (1000; at least 100)", .min = MIN_POLL_MS, .max = MAX_POLL_MS,
         .constant = NS_PER_MS},
	{"pause-process", 'S', option_flag, AT(may_pause),
         .help = "stop a running process to read its stack"},
	{.table = rule_option_rows, .at = AT(rules)},

	{.help = "Triggers, of which any one is enough:"},
	TRIGGER_ROW("oom", TRIGGER_OOM, NULL, "an allocation fails on memory_limit"),
	TRIGGER_ROW("memory-usage", TRIGGER_MEMORY, "SIZE", "memory_get_usage() is above SIZE"),
	TRIGGER_ROW("rss-usage", TRIGGER_RSS, "SIZE", "the resident size is above SIZE"),
	TRIGGER_ROW("memory-growth-rate", TRIGGER_GROWTH, "RATE",
                    "usage grows faster than SIZE/s, /min or /h"),
	TRIGGER_ROW("memory-peak-watch", TRIGGER_PEAK, NULL, "the peak is higher than ever"),
	TRIGGER_ROW("watch-function", TRIGGER_FUNCTION, "NAME", "that function is on the stack"),
	TRIGGER_ROW("trace-depth-limit", TRIGGER_DEPTH, "N", "the stack has more than N frames"),
	TRIGGER_ROW("cpu-usage", TRIGGER_CPU, "PERCENT", "it uses that much of a core"),
	{"cpu-sustain", 0, option_duration, AT(cpu_sustain_ns), "DURATION", .help = "for so long"},
	{"cpu-usage-exit", 0, option_level, AT(cpu_exit_level), "PERCENT",
         "until it falls below this", .constant = TRIGGER_CPU},
	TRIGGER_ROW(
		"watch-var", TRIGGER_VARIABLE, "EXPR:OP:VALUE",
		"EXPR as for php-peek; OP is eq, ne, gt, lt, gte, lte, contains, count_gt, count_lt, count_eq or is_null"),
	TRIGGER_ROW("request-time", TRIGGER_REQUEST_TIME, "DURATION",
                    "a request has run for longer"),

	{.help = "Actions are memory-dump (the default), trace, trace-once, stop-trace, log and exec:"},
	ACTIONS_ROW("action", while_held, "while the condition holds, after each cooldown"),
	ACTIONS_ROW("on-enter", on_enter, "each time that it starts to hold"),
	ACTIONS_ROW("on-exit", on_exit, "each time that it stops"),
	{"exec", 0, option_text, AT(command), "COMMAND",
         .help = "for exec: it gets $PIPESPY_WATCH_PID and more"},
	{"before", 0, option_duration, AT(before_ns), "DURATION",
         "for trace: also what led up to the trigger", .max = MAX_BEFORE_SECONDS * NS_PER_SECOND},
	{"trace-rate", 0, option_rate, AT(trace_period_ns), "HZ",
         .help = "for trace: samples a second (100)"},
	{"log-file", 0, option_text, AT(log_path), "FILE",
         .help = "for log: there, not to standard error"},
	{"output-dir", 'd', option_text, AT(spool.folder), "DIR",
         .help = "where dumps and traces go (.)"},

	{.help = "Limits:"},
	{"cooldown", 0, option_duration, AT(limits.cooldown_ns), "DURATION",
         .help = "for each trigger of each process (60s)"},
	{"backoff-multiplier", 0, option_integer, AT(limits.multiplier), "N",
         "it grows so much at each repeat (2)", .min = 1, .max = MAX_MULTIPLIER},
	{"backoff-max", 0, option_duration, AT(limits.max_cooldown_ns), "DURATION",
         .help = "up to this (1h)"},
	{"max-triggers-per-hour", 0, option_integer, AT(limits.per_hour), "N",
         "firings, of all processes (10; 0 for no limit)", .max = MAX_PER_HOUR},
	{"disk-limit", 0, option_size, AT(spool.limit), "SIZE",
         .help = "dumps and traces in DIR, old ones too (1G)"},
	{"max-pause", 0, option_duration, AT(max_pause_ns), "DURATION",
         "for a dump, or it is skipped (1s, and 4ms a MiB)", .min = 1,
         .max = MAX_PAUSE_SECONDS * NS_PER_SECOND},
	{"max-triggers", 0, option_integer, AT(limits.total), "N", .help = "end after N firings"},
	{"oneshot", 0, option_integer, AT(limits.total), "[N]", .help = "the same; 1 without N"},

	{.help = ""},
	OPTION_OUTPUT_ROW(AT(output_path)),
	{"quiet", 'q', option_flag, AT(is_quiet), .help = "no line at the start and the end"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{.table = attach_option_rows, .at = AT(attach)},
	{0},
};

static const struct program program = {
	.name = "php-watch",
	.usage =
		"Usage: php-watch [OPTION...] -p PID | -P ARGS | --target-regex=RE  TRIGGER...\n"
		"Watch PHP processes, and act when a condition holds. Prints a JSON line an event.\n",
	.options = options,
	.examples =
		"  php-watch -P '-f \"php-fpm: pool www\"' --memory-usage=100M -d /var/tmp/dumps\n"
		"  php-watch -P php-fpm --oom -d /var/tmp/dumps\n"
		"  php-watch -P php-fpm --request-time=5s --action=trace --before=5\n"
		"  php-watch -p 4121 --watch-var='global::$queue:count_gt:1000' --oneshot\n",
};

static void check_triggers(const struct options *opts)
{
	if (opts->trigger_count == 0)
		cli_usage_error("name a trigger, such as --memory-usage=100M or --request-time=5s");
	if (opts->watches[TRIGGER_OOM] && opts->may_pause)
		cli_usage_error(
			"--oom and -S do not go together: a process can have only one tracer");
	if ((opts->cpu_sustain_ns || opts->cpu_exit_level > 0) && !opts->watches[TRIGGER_CPU])
		cli_usage_error("--cpu-sustain and --cpu-usage-exit go with --cpu-usage");
	for (size_t i = 0; i < opts->trigger_count; i++)
		if (opts->triggers[i].kind == TRIGGER_CPU &&
		    opts->cpu_exit_level > opts->triggers[i].level)
			cli_usage_error("--cpu-usage-exit must not be above --cpu-usage");
}

// An option that only one action uses asks for that action.
static void settle_actions(struct options *opts)
{
	if (opts->command && !options_use(opts, ACTION_EXEC))
		opts->while_held |= action_bit(ACTION_EXEC);
	if (opts->before_ns && !options_use(opts, ACTION_TRACE))
		opts->while_held |= action_bit(ACTION_TRACE);
	if (opts->log_path && !options_use(opts, ACTION_LOG))
		opts->while_held |= action_bit(ACTION_LOG);
	if (!opts->while_held && !opts->on_enter && !opts->on_exit)
		opts->while_held = action_bit(ACTION_DUMP);

	if (options_use(opts, ACTION_EXEC) && !opts->command)
		cli_usage_error("the action exec needs --exec=COMMAND");
	if (opts->before_ns / opts->trace_period_ns > MAX_BEFORE_SAMPLES)
		cli_usage_error(
			"--before would keep over %s samples of each process. Shorten it, or "
			"lower --trace-rate",
			count_text(MAX_BEFORE_SAMPLES).text);
}

void parse_options(int argc, char **argv, struct options *opts)
{
	*opts = (struct options){
		.attach.any_thread_will_do = true,
		.rules = rules_new(),
		.poll_ns = NS_PER_SECOND,
		.trace_period_ns = 10 * NS_PER_MS,
		.limits = {.cooldown_ns = 60 * NS_PER_SECOND,
	                   .max_cooldown_ns = 3600 * NS_PER_SECOND,
	                   .multiplier = 2,
	                   .per_hour = 10},
		.spool = {.folder = ".", .limit = SPOOL_DEFAULT_LIMIT},
	};
	options_parse(&program, argc, argv, opts);
	if (!opts->processes.pid && !opts->processes.selector)
		cli_usage_error(
			"name the processes with one of -p PID, -P ARGS and --target-regex=RE");
	check_triggers(opts);
	settle_actions(opts);
}

void options_free(struct options *opts)
{
	process_choice_free(&opts->processes);
	rules_free(opts->rules);
}
