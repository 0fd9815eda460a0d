#include "cmd/php-watch/options.h"

#include "cmd/php-watch/help.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/heap/capture/pause_limit.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/process/selector.h"

enum {
	OPTION_TRIGGER = 256, // plus its kind
	OPTION_TARGET_REGEX = OPTION_TRIGGER + TRIGGER_KIND_COUNT,
	OPTION_FOLLOW,
	OPTION_POLL_INTERVAL,
	OPTION_CPU_SUSTAIN,
	OPTION_CPU_EXIT,
	OPTION_ACTION,
	OPTION_ON_ENTER,
	OPTION_ON_EXIT,
	OPTION_EXEC,
	OPTION_BEFORE,
	OPTION_TRACE_RATE,
	OPTION_LOG_FILE,
	OPTION_COOLDOWN,
	OPTION_MULTIPLIER,
	OPTION_BACKOFF_MAX,
	OPTION_PER_HOUR,
	OPTION_DISK_LIMIT,
	OPTION_MAX_TRIGGERS,
	OPTION_MAX_PAUSE,
	OPTION_VERSION,
};

enum {
	MIN_POLL_MS = 100,
	MAX_POLL_MS = 3600 * 1000,
	MAX_WAIT_SECONDS = 365 * 24 * 3600,
	MAX_MULTIPLIER = 100,
	MAX_PER_HOUR = 1000000,
	MAX_BEFORE_SECONDS = 3600,
	MAX_BEFORE_SAMPLES = 100000,
	MAX_TRACE_RATE = 1000,
};

static const struct option plain_options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"pgrep", required_argument, NULL, 'P'},
	{"target-regex", required_argument, NULL, OPTION_TARGET_REGEX},
	{"follow", no_argument, NULL, OPTION_FOLLOW},
	{"poll-interval", required_argument, NULL, OPTION_POLL_INTERVAL},
	{"pause-process", no_argument, NULL, 'S'},
	{"cpu-sustain", required_argument, NULL, OPTION_CPU_SUSTAIN},
	{"cpu-usage-exit", required_argument, NULL, OPTION_CPU_EXIT},
	{"action", required_argument, NULL, OPTION_ACTION},
	{"on-enter", required_argument, NULL, OPTION_ON_ENTER},
	{"on-exit", required_argument, NULL, OPTION_ON_EXIT},
	{"exec", required_argument, NULL, OPTION_EXEC},
	{"before", required_argument, NULL, OPTION_BEFORE},
	{"trace-rate", required_argument, NULL, OPTION_TRACE_RATE},
	{"log-file", required_argument, NULL, OPTION_LOG_FILE},
	{"output-dir", required_argument, NULL, 'd'},
	{"cooldown", required_argument, NULL, OPTION_COOLDOWN},
	{"backoff-multiplier", required_argument, NULL, OPTION_MULTIPLIER},
	{"backoff-max", required_argument, NULL, OPTION_BACKOFF_MAX},
	{"max-triggers-per-hour", required_argument, NULL, OPTION_PER_HOUR},
	{"disk-limit", required_argument, NULL, OPTION_DISK_LIMIT},
	{"max-pause", required_argument, NULL, OPTION_MAX_PAUSE},
	{"max-triggers", required_argument, NULL, OPTION_MAX_TRIGGERS},
	{"oneshot", optional_argument, NULL, OPTION_MAX_TRIGGERS},
	{"output", required_argument, NULL, 'o'},
	{"quiet", no_argument, NULL, 'q'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, OPTION_VERSION},
	ATTACH_LONG_OPTIONS,
	{0},
};

static struct trigger parse_trigger(const char *option, enum trigger_kind kind)
{
	struct error err = {0};
	struct trigger trigger;
	if (!trigger_parse(kind, optarg, &trigger, &err))
		cli_usage_error("--%s '%s': %s", option, optarg, err.message);
	return trigger;
}

static void add_trigger(struct options *opts, enum trigger_kind kind)
{
	if (opts->trigger_count == MAX_TRIGGERS)
		cli_usage_error("there can be at most %d triggers", MAX_TRIGGERS);
	opts->triggers[opts->trigger_count++] = parse_trigger(trigger_name(kind), kind);
	opts->watches[kind] = true;
}

static int64_t parse_duration(const char *option, int64_t max_seconds)
{
	int64_t us;
	if (!duration_parse(optarg, &us) || us > max_seconds * US_PER_SECOND)
		cli_usage_error(
			"%s needs a duration such as 500ms, 10s or 2m, of at most %s s, not '%s'",
			option, count_text((uint64_t)max_seconds).text, optarg);
	return us * NS_PER_US;
}

static action_set parse_actions(const char *option)
{
	action_set set = 0;
	struct str rest = str_from(optarg);
	do {
		const struct str name = scan_field(&rest, STR(","));
		enum action action = 0;
		while (action < ACTION_COUNT && !str_equal(name, str_from(action_name(action))))
			action++;
		if (action == ACTION_COUNT)
			cli_usage_error(
				"%s takes memory-dump, trace, trace-once, stop-trace, log or "
				"exec, not '%.*s'",
				option, (int)name.len, name.data);
		set |= action_bit(action);
	} while (rest.len > 0);
	return set;
}

static bool apply_action_option(struct options *opts, int option)
{
	if (option == OPTION_ACTION)
		opts->while_held |= parse_actions("--action");
	else if (option == OPTION_ON_ENTER)
		opts->on_enter |= parse_actions("--on-enter");
	else if (option == OPTION_ON_EXIT)
		opts->on_exit |= parse_actions("--on-exit");
	else if (option == OPTION_EXEC)
		opts->command = optarg;
	else if (option == OPTION_BEFORE)
		opts->before_ns = parse_duration("--before", MAX_BEFORE_SECONDS);
	else if (option == OPTION_TRACE_RATE)
		opts->trace_period_ns =
			NS_PER_SECOND / cli_integer("--trace-rate", optarg, 1, MAX_TRACE_RATE);
	else if (option == OPTION_LOG_FILE)
		opts->log_path = optarg;
	else if (option == 'd')
		opts->spool.folder = optarg;
	else
		return false;
	return true;
}

static bool apply_limit_option(struct options *opts, int option)
{
	struct limits *limits = &opts->limits;
	if (option == OPTION_COOLDOWN)
		limits->cooldown_ns = parse_duration("--cooldown", MAX_WAIT_SECONDS);
	else if (option == OPTION_MULTIPLIER)
		limits->multiplier = cli_integer("--backoff-multiplier", optarg, 1, MAX_MULTIPLIER);
	else if (option == OPTION_BACKOFF_MAX)
		limits->max_cooldown_ns = parse_duration("--backoff-max", MAX_WAIT_SECONDS);
	else if (option == OPTION_PER_HOUR)
		limits->per_hour =
			(size_t)cli_integer("--max-triggers-per-hour", optarg, 0, MAX_PER_HOUR);
	else if (option == OPTION_MAX_TRIGGERS)
		limits->total =
			optarg ? (uint64_t)cli_integer("--max-triggers", optarg, 0, INT64_MAX) : 1;
	else if (option == OPTION_MAX_PAUSE)
		opts->max_pause_ns = pause_limit_parse(optarg);
	else if (option == OPTION_DISK_LIMIT)
		opts->spool.limit = (uint64_t)parse_trigger("disk-limit", TRIGGER_MEMORY).level;
	else
		return false;
	return true;
}

static void apply_option(struct options *opts, int option)
{
	if (option >= OPTION_TRIGGER && option < OPTION_TRIGGER + TRIGGER_KIND_COUNT)
		add_trigger(opts, (enum trigger_kind)(option - OPTION_TRIGGER));
	else if (option == OPTION_CPU_SUSTAIN)
		opts->cpu_sustain_ns = parse_duration("--cpu-sustain", MAX_WAIT_SECONDS);
	else if (option == OPTION_CPU_EXIT)
		opts->cpu_exit_level = (double)parse_trigger("cpu-usage-exit", TRIGGER_CPU).level;
	else if (option == OPTION_FOLLOW)
		opts->follows_descendants = true;
	else if (option == OPTION_POLL_INTERVAL)
		opts->poll_ns = cli_integer("--poll-interval", optarg, MIN_POLL_MS, MAX_POLL_MS) *
		                NS_PER_MS;
	else if (option == 'S')
		opts->may_pause = true;
	else if (option == 'o')
		opts->output_path = optarg;
	else if (option == 'q')
		opts->is_quiet = true;
	else if (option == 'h')
		cli_print_help();
	else if (!apply_action_option(opts, option) && !apply_limit_option(opts, option) &&
	         !attach_parse_option(option, optarg, &opts->attach))
		cli_print_version();
}

static void check_triggers(const struct options *opts)
{
	if (opts->trigger_count == 0)
		cli_usage_error("name a trigger, such as --memory-usage=100M or --request-time=5s");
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
	cli_init(&php_watch);
	*opts = (struct options){
		.attach.any_thread_will_do = true,
		.poll_ns = NS_PER_SECOND,
		.trace_period_ns = 10 * NS_PER_MS,
		.limits = {.cooldown_ns = 60 * NS_PER_SECOND,
	                   .max_cooldown_ns = 3600 * NS_PER_SECOND,
	                   .multiplier = 2,
	                   .per_hour = 10},
		.spool = {.folder = ".", .limit = SPOOL_DEFAULT_LIMIT},
	};
	struct option all[TRIGGER_KIND_COUNT + ARRAY_LENGTH(plain_options)];
	for (enum trigger_kind kind = 0; kind < TRIGGER_KIND_COUNT; kind++)
		all[kind] = (struct option){trigger_name(kind),
		                            kind == TRIGGER_PEAK ? no_argument : required_argument,
		                            NULL, OPTION_TRIGGER + (int)kind};
	memcpy(all + TRIGGER_KIND_COUNT, plain_options, sizeof(plain_options));

	int target_count = 0;
	int target_option = 0;
	const char *target = NULL;
	for (int option; (option = cli_next_option(argc, argv, ":p:P:Sd:o:qh", all)) != -1;) {
		if (option == 'p' || option == 'P' || option == OPTION_TARGET_REGEX) {
			target_count++;
			target_option = option;
			target = optarg;
		} else {
			apply_option(opts, option);
		}
	}
	if (optind < argc)
		cli_usage_error("'%s' belongs to no option. A value with spaces needs quotes",
		                argv[optind]);
	if (target_count != 1)
		cli_usage_error(
			"name the processes with one of -p PID, -P ARGS and --target-regex=RE");
	check_triggers(opts);
	settle_actions(opts);
	if (target_option == 'p')
		opts->selector = attach_parse_pids(target, &opts->pid);
	else
		opts->selector = attach_parse_selector(target_option == 'P', target);
}

void options_free(struct options *opts)
{
	if (opts->selector)
		selector_free(opts->selector);
}
