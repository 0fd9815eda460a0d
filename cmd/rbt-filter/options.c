#include "cmd/rbt-filter/options.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"

// Thirty years into a trace is a Unix time that lacks its @.
#define MAX_OFFSET_US (1000000000 * US_PER_SECOND)

static void add_pids(const struct option_use *use)
{
	struct selection *selection = use->field;
	struct str rest = str_from(use->text);
	do {
		uint64_t pid;
		if (!scan_whole_number(scan_field(&rest, STR(",")), &pid))
			option_refuse(use, "numbers with commas between");
		selection->pids = xreallocarray(selection->pids, selection->pid_count + 1,
		                                sizeof(*selection->pids));
		selection->pids[selection->pid_count++] = (struct wanted_pid){.pid = pid};
	} while (rest.len > 0);
}

static void add_value(const struct option_use *use)
{
	struct selection *selection = use->field;
	const enum choice choice = (enum choice)use->row->constant;
	struct wanted_value wanted = {.text = use->text};
	if (choice == CHOICE_CALL)
		option_call(&(struct option_use){use->row, use->name, use->text, &wanted.call});
	else if (choice == CHOICE_ROUTE && !use->text[0])
		option_refuse(use, "a route such as 'GET /products/{id}'");
	else if (choice == CHOICE_REQUEST &&
	         !served_request_parse_id(str_from(use->text), &wanted.request))
		option_refuse(use, "an id from rbt-report, such as 4121-1767182400123456");
	APPEND(&selection->choices[choice], wanted);
}

static void set_bound(const struct option_use *use)
{
	struct time_bound *bound = use->field;
	bound->is_set = true;
	bound->is_offset = duration_parse(use->text + (use->text[0] == '+'), &bound->us);
	if (bound->is_offset ? bound->us >= MAX_OFFSET_US : !date_parse(use->text, &bound->us))
		option_refuse(use, "a time such as 90s, 2026-03-01T14:30 or @1772375400");
}

static void add_condition(const struct option_use *use)
{
	struct selection *selection = use->field;
	const char *text = use->text;
	const char *sign = text + strcspn(text, "=~");
	const bool is_negated = sign > text && sign[-1] == '!';
	const struct str key = {text, (size_t)(sign - text) - is_negated};
	if (!*sign || key.len == 0)
		option_refuse(use, "KEY=VALUE, KEY!=VALUE, KEY~RE or KEY!~RE");
	selection->conditions = xreallocarray(selection->conditions, selection->condition_count + 1,
	                                      sizeof(*selection->conditions));
	struct condition *added = &selection->conditions[selection->condition_count++];
	*added = (struct condition){
		.key = key, .value = str_from(sign + 1), .is_negated = is_negated};
	if (*sign == '~')
		option_pattern(
			&(struct option_use){use->row, use->name, sign + 1, &added->pattern});
}

static struct str without_end_slashes(struct str path)
{
	while (str_ends_with(path, STR("/")))
		path.len--;
	return path;
}

static void add_map(const struct option_use *use)
{
	struct frame_editor *editor = use->field;
	struct str to = str_from(use->text);
	const struct str from = scan_field(&to, STR("="));
	if (from.len == 0 || to.len == 0)
		option_refuse(use, "OLD=NEW");
	editor->maps = xreallocarray(editor->maps, editor->map_count + 1, sizeof(*editor->maps));
	editor->maps[editor->map_count++] =
		(struct path_map){.from = without_end_slashes(from), .to = without_end_slashes(to)};
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.help = "Tests. RE is a PCRE2 pattern; a frame reads FUNCTION FILE:LINE."},
	{"match", 0, option_frame_pattern, AT(editor.match), "RE", .is_repeatable = true,
         .help = "some frame matches"},
	{"exclude", 0, option_frame_pattern, AT(editor.exclude), "RE", .is_repeatable = true,
         .help = "no frame matches"},
	{"route", 0, add_value, AT(selection), "ROUTE", .constant = CHOICE_ROUTE,
         .is_repeatable = true,
         .help = "it is of this route, such as 'GET /products/{id}'; repeat for more"},
	{"request", 0, add_value, AT(selection), "ID", .constant = CHOICE_REQUEST,
         .is_repeatable = true, .help = "it is of this request; repeat for more"},
	{"call", 0, add_value, AT(selection), "CALL", .constant = CHOICE_CALL,
         .is_repeatable = true,
         .help = "it is in this kind of call, such as sql, or in 'KIND TARGET'; repeat for more"},
	{"pid", 0, add_pids, AT(selection), "PID,...", .is_repeatable = true,
         .help = "it is of one of these processes"},
	{"state", 0, option_state, AT(state), "STATE",
         .help = "it was running, queued or waiting; running gives a trace of the CPU clock"},
	{"from", 0, set_bound, AT(selection.from), "TIME",
         .help = "it is no earlier: 90s or 5m after the first sample, 2026-03-01T14:30, or @UNIX_SECONDS"},
	{"until", 0, set_bound, AT(selection.until), "TIME", .help = "it is earlier"},
	{"where", 0, add_condition, AT(selection), "TEST", .is_repeatable = true,
         .help = "KEY=VALUE, KEY!=VALUE, KEY~RE or KEY!~RE, of a route, call or annotation; may be repeated"},
	{.help = "Changes, made after the tests:"},
	{"hide", 0, option_frame_pattern, AT(editor.hide), "RE", .is_repeatable = true,
         .help = "remove the frames that match"},
	{"map-path", 0, add_map, AT(editor), "OLD=NEW", .is_repeatable = true,
         .help = "move files from one folder to another; may be repeated"},
	{.name = "no-line"},
	{.help = ""},
	{.table = trace_stream_options, .at = AT(input)},
	{0},
};

static const struct program program = {
	.name = "rbt-filter",
	.usage = "Usage: rbt-filter [OPTION]... [FILE]...\n"
		 "Write as .rbt the samples that pass every test, and the records that belong to\n"
		 "them, as they arrive.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  rbt-filter --route='POST /checkout' t.rbt | rbt-analyze\n"
		    "  rbt-filter --where='call~^sql .*orders' t.rbt | rbt-report\n"
		    "  rbt-filter --from=5m --until=6m --hide=/vendor/ t.rbt > spike.rbt\n"
		    "  tail -c +1 -f t.rbt | rbt-filter --match='^PDO::' | rbt-decode\n",
	.max_operands = OPERANDS_UNLIMITED,
};

struct options parse_options(int argc, char **argv)
{
	struct options opts = {.input = {.with_records = true, .shows_progress = true}};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	if (option_is_given("no-line"))
		message_warn(
			"--no-line has no effect here: a pattern that ends in $ can match the function alone");
	const struct time_bound *from = &opts.selection.from;
	const struct time_bound *until = &opts.selection.until;
	if (from->is_set && until->is_set && from->is_offset == until->is_offset &&
	    from->us >= until->us)
		cli_usage_error("--until must be later than --from");
	cli_refuse_terminal(opts.input.output_path, "binary", ".rbt");
	opts.input.paths = trace_operands(files, &opts.input.path_count);
	return opts;
}
