// rbt-explore: browse a trace in a terminal.

#include "cmd/rbt-explore/explorer.h"
#include "libcommon/base/huge_pages.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"
#include "libcommon/screen/screen.h"

static void take_pid(const struct option_use *use)
{
	option_parse_integer(use->name, use->text, 1, INT64_MAX);
	*(const char **)use->field = use->text + strspn(use->text, " +0");
}

static void take_call(const struct option_use *use)
{
	struct options *opts = use->field;
	struct call call;
	option_call(&(struct option_use){use->row, use->name, use->text, &call});
	opts->narrowings[FACET_CALL_KIND] =
		call.target.len > 0 ? NULL : call_kind_name(call.kind).data;
	opts->narrowings[FACET_CALL] = call.target.len > 0 ? use->text : NULL;
}

static void refuse_output(const struct option_use *use)
{
	(void)use;
	cli_usage_error("it draws on a terminal only; rbt-analyze writes a report to a file");
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.table = profile_rows},
	{.table = profile_opcode_rows},
	{"route", 0, option_text, AT(narrowings[FACET_ROUTE]), "ROUTE",
         .help = "count only the samples of that route, such as 'GET /products/{id}'"},
	{"call", 0, take_call, .value = "CALL",
         .help = "count only those in a kind of call, such as sql, or in one: 'KIND TARGET'"},
	{"endpoint", 0, option_text, AT(narrowings[FACET_ENDPOINT]), "URI",
         .help = "count only those of that endpoint"},
	{"pid", 0, take_pid, AT(narrowings[FACET_PID]), "PID",
         .help = "count only those of that process"},
	{.help = "Other options:"},
	{"path-map", 0, option_path_map, AT(path_maps), "FROM=TO", .is_repeatable = true,
         .help = "paths that start with FROM start with TO here"},
	{"keymap", 0, option_text, AT(keymap), "FILE",
         .help = "other keys, as JSON: {\"quit\": [\"Q\"]}"},
	{"diagnose", 0, option_flag, AT(diagnose),
         .help = "print the bytes of each key that is pressed"},
	{"output", 'o', refuse_output, .value = "FILE"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "rbt-explore",
	.usage = "Usage: rbt-explore [OPTION]... [FILE]...\n"
		 "Browse a trace in a terminal: callers and callees, flame chart, trees and\n"
		 "source. Press ? for the keys. A pipe or a growing file is shown live.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  rbt-explore t.rbt\n"
		    "  php-stackwalk -p 4121 | rbt-explore --no-line\n"
		    "  rbt-explore --route='GET /cart' --path-map=/var/www=$HOME/shop t.rbt\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static bool explore(struct options *opts, struct operands files, struct error *err)
{
	opts->common.input.paths = trace_operands(files, &opts->common.input.path_count);
	huge_pages_prefer();
	return (!opts->keymap || keymap_load(&keys, opts->keymap, err)) && screen_check(err) &&
	       explorer_run(opts, err);
}

int main(int argc, char **argv)
{
	struct options opts = {0};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	if (opts.common.view.state != STATE_UNKNOWN)
		opts.narrowings[FACET_STATE] = sample_state_name(opts.common.view.state).data;
	struct error err = {0};
	const bool ok = opts.diagnose ? screen_diagnose(&err) : explore(&opts, files, &err);
	profile_options_free(&opts.common);
	path_maps_free(&opts.path_maps);
	return ok ? EXIT_SUCCESS : cli_fail(&err);
}
