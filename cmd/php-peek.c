// php-peek: print the values of variables in a running PHP process.

#include "libcommon/base/clock.h"
#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/sampler/engine.h"
#include "libcommon/sampler/scheduling.h"
#include "libcommon/zend/value/value_text.h"

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)

enum {
	OPTION_VAR = 256,
	OPTION_REPEAT,
	OPTION_JSON,
	OPTION_DEPTH,
	OPTION_MAX_ITEMS,
	OPTION_MAX_STRING,
	OPTION_VERSION,
};

enum {
	MAX_VALUE_BYTES = 32 * 1024 * 1024,
	MAX_FRAME_TABLE_BYTES = 16 * 1024 * 1024,
	MAX_REPEAT_MS = 24 * 3600 * 1000,
	MAX_TRIES = 5,
};

static const struct cli_program program = {
	.name = "php-peek",
	.usage_status = EXIT_USAGE,
	.help = "Usage: php-peek [OPTION...] -p PID EXPR...\n"
		"Print the values of variables in a running PHP process.\n"
		"\n"
		"  -p, --pid=PID          the process, or one of its threads\n"
		"      --var=EXPR         the same as the operand EXPR\n"
		"      --repeat=MS        again every MS milliseconds, until the process ends\n"
		"  -l, --limit=N          with --repeat, stop after N readings\n"
		"      --json             one JSON object for each reading\n"
		"      --depth=N          levels of arrays and objects to open (3)\n"
		"      --max-items=N      items to show of each (100)\n"
		"      --max-string=N     characters to show of a string (4096)\n"
		"  -S, --pause-process    stop it with ptrace for the reading, unless it is asleep\n"
		"  -o, --output=FILE      write there, not to standard output\n"
		"  -h, --help             show this text\n"
		"      --version          show the version\n"
		"\n" ATTACH_HELP "\n"
		"EXPR is one of these. Any run of [key] and ->property can follow a variable.\n"
		"  global::$name               local::function()$name\n"
		"  static::Class::$name        func_static::function()$name\n"
		"  memory::memory_get_usage    memory::memory_get_peak_usage  (or with _real)\n"
		"\n"
		"Examples:\n"
		"  php-peek -p 4121 'global::$app->pools[db]'\n"
		"  php-peek -p 4121 --repeat=1000 'local::App\\Job::run()$done'\n",
};

struct options {
	pid_t pid;
	struct attach_options attach;
	struct extras_plan plan; // the caller frees `traced`
	enum engine_kind engine;
	int64_t repeat_ns; // 0 for one reading
	int64_t limit;     // 0 for none
	bool as_json;
	const char *output_path;
};

static void add_expression(struct extras_plan *plan, const char *text)
{
	struct error err = {0};
	struct expression expression;
	if (!expression_parse(str_from(text), &expression, &err))
		cli_usage_error("'%s': %s", text, err.message);
	for (size_t i = 0; i < plan->traced_count; i++)
		if (str_equal(plan->traced[i].text, expression.text))
			return;
	plan->traced = xreallocarray(plan->traced, plan->traced_count + 1, sizeof(expression));
	plan->traced[plan->traced_count++] = expression;
}

static void parse_option(int option, struct options *opts)
{
	struct value_limits *limits = &opts->plan.trace_limits;
	if (option == 'p')
		opts->pid = attach_parse_only_pid(optarg, opts->pid);
	else if (option == OPTION_VAR)
		add_expression(&opts->plan, optarg);
	else if (option == OPTION_REPEAT)
		opts->repeat_ns = cli_integer("--repeat", optarg, 1, MAX_REPEAT_MS) * NS_PER_MS;
	else if (option == 'l')
		opts->limit = cli_integer("-l", optarg, 0, INT64_MAX);
	else if (option == OPTION_JSON)
		opts->as_json = true;
	else if (option == OPTION_DEPTH)
		limits->depth = (uint32_t)cli_integer("--depth", optarg, 0, VALUE_MAX_DEPTH);
	else if (option == OPTION_MAX_ITEMS)
		limits->items = (uint32_t)cli_integer("--max-items", optarg, 0, INT32_MAX);
	else if (option == OPTION_MAX_STRING)
		limits->characters =
			(uint32_t)cli_integer("--max-string", optarg, 1, MAX_VALUE_BYTES / 8);
	else if (option == 'S')
		opts->engine = ENGINE_PAUSE;
	else if (option == 'o')
		opts->output_path = optarg;
	else if (option == 'h')
		cli_print_help();
	else if (!attach_parse_option(option, optarg, &opts->attach))
		cli_print_version();
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"pid", required_argument, NULL, 'p'},
		{"var", required_argument, NULL, OPTION_VAR},
		{"repeat", required_argument, NULL, OPTION_REPEAT},
		{"limit", required_argument, NULL, 'l'},
		{"json", no_argument, NULL, OPTION_JSON},
		{"depth", required_argument, NULL, OPTION_DEPTH},
		{"max-items", required_argument, NULL, OPTION_MAX_ITEMS},
		{"max-string", required_argument, NULL, OPTION_MAX_STRING},
		{"pause-process", no_argument, NULL, 'S'},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, OPTION_VERSION},
		ATTACH_LONG_OPTIONS,
		{0},
	};
	struct options opts = {
		.plan.trace_every = 1,
		.plan.traces_when_idle = true,
		.plan.trace_limits = {.depth = 3,
	                              .items = 100,
	                              .characters = 4096,
	                              .bytes = MAX_VALUE_BYTES},
	};
	for (int option; (option = cli_next_option(argc, argv, ":p:l:So:h", long_options)) != -1;)
		parse_option(option, &opts);
	for (int i = optind; i < argc; i++)
		add_expression(&opts.plan, argv[i]);
	if (!opts.pid || opts.plan.traced_count == 0)
		cli_usage_error(
			"name a process with -p PID, and an expression such as 'global::$argv'");
	return opts;
}

static void print_reading(const struct options *opts, const struct value *values,
                          struct buffer *out)
{
	const struct extras_plan *plan = &opts->plan;
	if (opts->as_json) {
		struct json_writer json = {.out = out};
		jsonw_open_object(&json, NULL);
		for (size_t i = 0; i < plan->traced_count; i++) {
			jsonw_key(&json, plan->traced[i].text);
			value_add_json(&json, &values[i]);
		}
		jsonw_close_object(&json);
		buffer_add_char(out, '\n');
		return;
	}
	for (size_t i = 0; i < plan->traced_count; i++) {
		display_add(out, plan->traced[i].text);
		buffer_add_str(out, STR(" = "));
		value_add_text(out, &values[i]);
		buffer_add_char(out, '\n');
	}
}

// Tries for a reading that the target sat through. Then gives its CPU back, since printing must
// not take the target's time.
static enum read_result take_reading(struct engine *engine, struct stack_read *capture,
                                     struct error *err)
{
	const cpu_set_t allowed = scheduling_allowed();
	scheduling_make_prompt();
	enum read_result result;
	int tries = 0;
	do
		result = engine_read(engine, capture, err);
	while (++tries < MAX_TRIES &&
	       (result == READ_LOST ||
	        (result == READ_TAKEN && !capture->is_guarded && !capture->is_barred)));
	scheduling_relax(&allowed);
	engine->cpu = -1;
	return result;
}

struct peeker {
	const struct options *opts;
	struct engine engine;
	struct output *out;
	bool has_warned;
	bool has_warned_of_memory;
	bool is_over;
};

static void warn_once(struct peeker *peeker, const char *message)
{
	if (!peeker->has_warned)
		message_warn("pid %d: %s", peeker->opts->pid, message);
	peeker->has_warned = true;
}

static bool peek(struct peeker *peeker, struct error *err)
{
	const struct options *opts = peeker->opts;
	struct stack_read capture;
	const enum read_result result = take_reading(&peeker->engine, &capture, err);
	if (result == READ_FAILED)
		return error_prefix(err, "pid %d", opts->pid);
	if (result == READ_ENDED || result == READ_REPLACED) {
		peeker->is_over = true;
		return opts->repeat_ns || error_set(err, "pid %d: its PHP has ended", opts->pid);
	}
	if (result == READ_LOST)
		return opts->repeat_ns ||
		       error_set(err, "pid %d: its call stack changed at every try. Add -S",
		                 opts->pid);

	if (result == READ_IDLE && !opts->repeat_ns)
		warn_once(peeker, "it is running no PHP code, and so has no variables");
	else if (result == READ_TAKEN && !capture.is_guarded)
		warn_once(peeker, "it ran on while it was read, so the values may not belong "
		                  "together. -S prevents that");
	const struct error *failure = extras_memory_failure(peeker->engine.extras);
	if (failure && !peeker->has_warned_of_memory)
		message_warn("pid %d: its memory usage cannot be read: %s", opts->pid,
		             failure->message);
	peeker->has_warned_of_memory = failure;
	print_reading(opts, extras_traced_values(peeker->engine.extras), &peeker->out->pending);
	return output_flush(peeker->out, err);
}

// Returns early if the process ends.
static void wait_for_turn(const struct process *process, int64_t due_ns)
{
	for (int64_t now_ns; (now_ns = monotonic_ns()) < due_ns && process_is_alive(process);)
		sleep_until(MIN(due_ns, now_ns + CHECK_INTERVAL_NS));
}

static bool peek_until_done(struct peeker *peeker, struct frame_table *frames, struct error *err)
{
	const struct options *opts = peeker->opts;
	int64_t due_ns = monotonic_ns();
	for (int64_t count = 1; peek(peeker, err); count++) {
		if (!opts->repeat_ns || peeker->is_over || count == opts->limit)
			return output_close(peeker->out, err);
		if (frame_table_bytes(frames) > MAX_FRAME_TABLE_BYTES)
			frame_table_reset(frames);
		const int64_t now_ns = monotonic_ns();
		due_ns += ((now_ns - due_ns) / opts->repeat_ns + 1) * opts->repeat_ns;
		wait_for_turn(peeker->engine.target->process, due_ns);
	}
	return false;
}

static bool peek_at_process(const struct options *opts, struct error *err)
{
	AUTO(target_free) struct target *target = target_attach(opts->pid, &opts->attach, err);
	AUTO(output_free) struct output *out = target ? output_open(opts->output_path, err) : NULL;
	if (!out)
		return false;

	AUTO(frame_table_free) struct frame_table frames = {0};
	const struct stack_style style = {.max_depth = UINT32_MAX};
	struct peeker peeker = {.opts = opts, .out = out};
	engine_open(&peeker.engine, opts->engine, target, &frames, &style, &opts->plan);
	const bool ok = peek_until_done(&peeker, &frames, err);
	engine_close(&peeker.engine);
	return ok;
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	const bool ok = peek_at_process(&opts, &err);
	free(opts.plan.traced);
	return ok ? EXIT_SUCCESS : cli_fail(&err);
}
