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
	MAX_VALUE_BYTES = 32 * 1024 * 1024,
	MAX_FRAME_TABLE_BYTES = 16 * 1024 * 1024,
	MAX_REPEAT_MS = 24 * 3600 * 1000,
	MAX_TRIES = 5,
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
	for (size_t i = 0; i < plan->traced_count; i++)
		if (str_equal(plan->traced[i].text, str_from(text)))
			return;
	struct error err = {0};
	if (!extras_plan_trace(plan, text, &err))
		cli_usage_error("'%s': %s", text, err.message);
}

static void option_expression(const struct option_use *use)
{
	add_expression(use->field, use->text);
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	ONE_PID_ROW(AT(pid)),
	{"var", 0, option_expression, AT(plan), "EXPR", "the same as the operand EXPR",
         .is_repeatable = true},
	{"repeat", 0, option_integer, AT(repeat_ns), "MS",
         "again every MS milliseconds, until the process ends", .min = 1, .max = MAX_REPEAT_MS,
         .constant = NS_PER_MS},
	{"limit", 'l', option_integer, AT(limit), "N",
         .help = "with --repeat, stop after N readings"},
	{"json", 0, option_flag, AT(as_json), .help = "one JSON object for each reading"},
	{"depth", 0, option_integer, AT(plan.trace_limits.depth), "N",
         "levels of arrays and objects to open (3)", .max = VALUE_MAX_DEPTH},
	{"max-items", 0, option_integer, AT(plan.trace_limits.items), "N",
         .help = "items to show of each (100)"},
	{"max-string", 0, option_integer, AT(plan.trace_limits.characters), "N",
         "characters to show of a string (4096)", .min = 1, .max = MAX_VALUE_BYTES / 8},
	{"pause-process", 'S', option_constant, AT(engine), .constant = ENGINE_PAUSE,
         .help = "stop it with ptrace for the reading, unless it is asleep"},
	OPTION_OUTPUT_ROW(AT(output_path)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{.table = attach_option_rows, .at = AT(attach)},
	{0},
};

static const struct program program = {
	.name = "php-peek",
	.usage = "Usage: php-peek [OPTION...] -p PID EXPR...\n"
		 "Print the values of variables in a running PHP process.\n"
		 "\n"
		 "EXPR is one of these. Any run of [key] and ->property can follow a variable.\n"
		 "  global::$name               local::function()$name\n"
		 "  static::Class::$name        func_static::function()$name\n"
		 "  memory::memory_get_usage    memory::memory_get_peak_usage  (or with _real)\n",
	.options = options,
	.examples = "  php-peek -p 4121 'global::$app->pools[db]'\n"
		    "  php-peek -p 4121 --repeat=1000 'local::App\\Job::run()$done'\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static struct options parse_options(int argc, char **argv)
{
	struct options opts = {
		.plan.trace_every = 1,
		.plan.traces_when_idle = true,
		.plan.trace_limits = {.depth = 3,
	                              .items = 100,
	                              .characters = 4096,
	                              .bytes = MAX_VALUE_BYTES},
	};
	const struct operands operands = options_parse(&program, argc, argv, &opts);
	for (size_t i = 0; i < operands.count; i++)
		add_expression(&opts.plan, operands.words[i]);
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
static enum read_result take_reading(struct engine *engine, struct stack_read *read,
                                     struct error *err)
{
	const cpu_set_t allowed = scheduling_allowed();
	scheduling_make_prompt();
	enum read_result result;
	int tries = 0;
	do
		result = engine_read(engine, read, err);
	while (++tries < MAX_TRIES &&
	       (result == READ_LOST ||
	        (result == READ_TAKEN && !read->is_guarded && !read->is_barred)));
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
	struct stack_read read;
	const enum read_result result = take_reading(&peeker->engine, &read, err);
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
	else if (result == READ_TAKEN && !read.is_guarded)
		warn_once(peeker, "it ran on while it was read, so the values may not belong "
		                  "together. -S prevents that");
	const struct error *failure = extras_memory_failure(peeker->engine.reader.extras);
	if (failure && !peeker->has_warned_of_memory)
		message_warn("pid %d: its memory usage cannot be read: %s", opts->pid,
		             failure->message);
	peeker->has_warned_of_memory = failure;
	print_reading(opts, extras_traced_values(peeker->engine.reader.extras),
	              &peeker->out->pending);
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
	engine_open(&peeker.engine, opts->engine, target, &frames, &style, &opts->plan,
	            (struct native_options){0});
	const bool ok = peek_until_done(&peeker, &frames, err);
	engine_close(&peeker.engine);
	return ok;
}

int main(int argc, char **argv)
{
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	const bool ok = peek_at_process(&opts, &err);
	free(opts.plan.traced);
	return ok ? EXIT_SUCCESS : cli_fail(&err);
}
