// php-ps: show what every PHP worker is doing now.

#include "cmd/php-ps/listing.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/options/rule_options.h"
#include "libcommon/target/rules/rules.h"

enum {
	MAX_VALUE_BYTES = 4 * 1024 * 1024,
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"pid", 'p', option_pids, AT(processes), "PID",
         "one process, several with commas between, or an FPM master's workers", .is_once = true,
         .excludes = "pgrep target-regex"},
	{"pgrep", 'P', option_pgrep, AT(processes), "ARGS", "every process that pgrep ARGS lists",
         .is_once = true, .excludes = "target-regex"},
	{"target-regex", 0, option_target_regex, AT(processes), "RE",
         "every process whose command line matches", .is_once = true},
	FOLLOW_ROW(AT(processes.follows_descendants)),
	{"busy", 0, option_flag, AT(only_busy), .help = "leave out idle workers"},
	{"sort", 0, option_choice, AT(order), "pid|age|memory", .help = "the order of rows (pid)"},
	{"stack", 0, option_flag, AT(with_stack), .help = "each worker's call stack"},
	{"locals", 0, option_flag, AT(with_locals),
         .help = "the stack with every frame's variables, which may hold secrets"},
	{"fibers", 0, option_flag, AT(with_fibers),
         .help = "suspended fibers, generators and Swoole coroutines, by where they wait"},
	{"json", 0, option_flag, AT(as_json), .help = "a line of JSON for each worker"},
	{.table = rule_option_rows, .at = AT(rules)},
	OPTION_OUTPUT_ROW(AT(output_path)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{.help = "With --locals:"},
	{"depth", 0, option_integer, AT(limits.depth), "N",
         "levels of arrays and objects to open (2)", .max = VALUE_MAX_DEPTH, .needs = "locals"},
	{"max-items", 0, option_integer, AT(limits.items), "N", "items to show of each (10)",
         .needs = "locals"},
	{"max-string", 0, option_integer, AT(limits.characters), "N",
         "characters to show of a string (200)", .min = 1, .max = MAX_VALUE_BYTES / 8,
         .needs = "locals"},
	{.table = attach_option_rows, .at = AT(attach)},
	{0},
};

static const struct program program = {
	.name = "php-ps",
	.usage =
		"Usage: php-ps [OPTION...]\n"
		"Show what every PHP worker is doing now: its request, what it waits for, and where.\n"
		"Without -p or -P, it lists all PHP processes.\n",
	.options = options,
	.examples = "  watch php-ps --busy\n"
		    "  php-ps -P php-fpm --sort=age\n"
		    "  php-ps -p 4121 --locals\n",
	.too_many_operands = "is no option. Name processes with -p PID or -P NAME",
};

static bool list(const struct options *opts, struct error *err)
{
	AUTO(output_free) struct output *out = output_open(opts->output_path, err);
	AUTO(listing_free) struct listing listing = {0};
	if (!out || !listing_take(&listing, opts, err))
		return false;
	if (opts->as_json)
		listing_add_json(&listing, opts, &out->pending);
	else
		listing_add_text(&listing, opts, out->fd, &out->pending);
	return output_close(out, err);
}

int main(int argc, char **argv)
{
	struct options opts = {
		.rules = rules_new(),
		.limits = {.depth = 2, .items = 10, .characters = 200, .bytes = MAX_VALUE_BYTES}};
	options_parse(&program, argc, argv, &opts);
	opts.with_stack |= opts.with_locals;

	struct error err = {0};
	const bool ok = list(&opts, &err);
	rules_free(opts.rules);
	process_choice_free(&opts.processes);
	return ok ? EXIT_SUCCESS : cli_fail(&err);
}
