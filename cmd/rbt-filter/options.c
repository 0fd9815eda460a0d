#include "cmd/rbt-filter/options.h"

#include "formats/profile_input.h"
#include "formats/rbt_relay.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"

// Thirty years into a trace is a Unix time that lacks its @.
#define MAX_OFFSET_US (1000000000 * US_PER_SECOND)

enum option_id {
	OPTION_MATCH = 256,
	OPTION_EXCLUDE,
	OPTION_PID,
	OPTION_FROM,
	OPTION_UNTIL,
	OPTION_WHERE,
	OPTION_HIDE,
	OPTION_MAP_PATH,
	OPTION_NO_LINE,
	OPTION_PERIOD,
	OPTION_VERSION,
};

static const struct option known_options[] = {
	{"match", required_argument, NULL, OPTION_MATCH},
	{"exclude", required_argument, NULL, OPTION_EXCLUDE},
	{"pid", required_argument, NULL, OPTION_PID},
	{"from", required_argument, NULL, OPTION_FROM},
	{"until", required_argument, NULL, OPTION_UNTIL},
	{"where", required_argument, NULL, OPTION_WHERE},
	{"hide", required_argument, NULL, OPTION_HIDE},
	{"map-path", required_argument, NULL, OPTION_MAP_PATH},
	{"no-line", no_argument, NULL, OPTION_NO_LINE},
	{"period", required_argument, NULL, OPTION_PERIOD},
	{"output", required_argument, NULL, 'o'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, OPTION_VERSION},
	{0},
};

static void add_pids(struct selection *selection, const char *text)
{
	struct str rest = str_from(text);
	do {
		uint64_t pid;
		if (!scan_whole_number(scan_field(&rest, STR(",")), &pid))
			cli_usage_error("--pid needs numbers with commas between, not '%s'", text);
		selection->pids = xreallocarray(selection->pids, selection->pid_count + 1,
		                                sizeof(*selection->pids));
		selection->pids[selection->pid_count++] = (struct wanted_pid){.pid = pid};
	} while (rest.len > 0);
}

static struct time_bound parse_bound(const char *option, const char *text)
{
	struct time_bound bound = {.is_set = true};
	bound.is_offset = duration_parse(text + (text[0] == '+'), &bound.us);
	if (bound.is_offset ? bound.us >= MAX_OFFSET_US : !date_parse(text, &bound.us))
		cli_usage_error("%s needs a time such as 90s, 2026-03-01T14:30 or @1772375400, "
		                "not '%s'",
		                option, text);
	return bound;
}

static void add_condition(struct selection *selection, const char *text)
{
	const char *sign = text + strcspn(text, "=~");
	const bool is_negated = sign > text && sign[-1] == '!';
	const struct str key = {text, (size_t)(sign - text) - is_negated};
	if (!*sign || key.len == 0)
		cli_usage_error("--where needs KEY=VALUE, KEY!=VALUE, KEY~RE or KEY!~RE, not '%s'",
		                text);
	selection->conditions = xreallocarray(selection->conditions, selection->condition_count + 1,
	                                      sizeof(*selection->conditions));
	struct condition *added = &selection->conditions[selection->condition_count++];
	*added = (struct condition){
		.key = key, .value = str_from(sign + 1), .is_negated = is_negated};
	if (*sign != '~')
		return;
	struct error err = {0};
	added->pattern = pattern_compile(sign + 1, &err);
	if (!added->pattern)
		cli_usage_error("--where: %s", err.message);
}

static struct str without_end_slashes(struct str path)
{
	while (str_ends_with(path, STR("/")))
		path.len--;
	return path;
}

static void add_map(struct frame_editor *editor, const char *text)
{
	struct str to = str_from(text);
	const struct str from = scan_field(&to, STR("="));
	if (from.len == 0 || to.len == 0)
		cli_usage_error("--map-path needs OLD=NEW, not '%s'", text);
	editor->maps = xreallocarray(editor->maps, editor->map_count + 1, sizeof(*editor->maps));
	editor->maps[editor->map_count++] =
		(struct path_map){.from = without_end_slashes(from), .to = without_end_slashes(to)};
}

static void take_option(struct options *opts, int option)
{
	switch (option) {
	case OPTION_MATCH:
		profile_options_set_pattern(&opts->editor.match, "--match", optarg);
		break;
	case OPTION_EXCLUDE:
		profile_options_set_pattern(&opts->editor.exclude, "--exclude", optarg);
		break;
	case OPTION_HIDE:
		profile_options_set_pattern(&opts->editor.hide, "--hide", optarg);
		break;
	case OPTION_MAP_PATH:
		add_map(&opts->editor, optarg);
		break;
	case OPTION_NO_LINE:
		message_warn(
			"--no-line has no effect here: a pattern that ends in $ can match the function alone");
		break;
	case OPTION_PID:
		add_pids(&opts->selection, optarg);
		break;
	case OPTION_FROM:
		opts->selection.from = parse_bound("--from", optarg);
		break;
	case OPTION_UNTIL:
		opts->selection.until = parse_bound("--until", optarg);
		break;
	case OPTION_WHERE:
		add_condition(&opts->selection, optarg);
		break;
	case OPTION_PERIOD:
		opts->input.period_us = trace_input_parse_period(optarg);
		break;
	case 'o':
		opts->input.output_path = optarg;
		break;
	case 'h':
		cli_print_help();
	default:
		cli_print_version();
	}
}

void options_parse(struct options *opts, int argc, char **argv)
{
	const char *exempt = "exclude pid where map-path";
	for (int option; (option = profile_options_next(argc, argv, known_options, exempt)) != -1;)
		take_option(opts, option);
	const struct time_bound *from = &opts->selection.from;
	const struct time_bound *until = &opts->selection.until;
	if (from->is_set && until->is_set && from->is_offset == until->is_offset &&
	    from->us >= until->us)
		cli_usage_error("--until must be later than --from");
	cli_refuse_terminal(opts->input.output_path, "binary", ".rbt");
	trace_input_take_operands(&opts->input, argc, argv);
}
