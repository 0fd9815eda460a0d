#include "cmd/rbt-analyze/options.h"

#include <unistd.h>

#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_SCREEN_WIDTH = 80,
	MAX_LAST = 100000,
};

enum option_id {
	OPTION_TOP = PROFILE_OPTION_END,
	OPTION_CALLERS,
	OPTION_CALLEES,
	OPTION_WITH_OPCODE,
	OPTION_GROUP_BY,
	OPTION_LAST,
	OPTION_LAST_DEPTH,
	OPTION_JSON,
	OPTION_PATH,
	OPTION_CROP,
	OPTION_CROP_ANCHOR,
	OPTION_SECTIONS,
};

static const struct option known_options[] = {
	PROFILE_OPTIONS,
	{"top", required_argument, NULL, OPTION_TOP},
	{"callers", required_argument, NULL, OPTION_CALLERS},
	{"callees", required_argument, NULL, OPTION_CALLEES},
	{"with-opcode", no_argument, NULL, OPTION_WITH_OPCODE},
	{"group-by", required_argument, NULL, OPTION_GROUP_BY},
	{"last", optional_argument, NULL, OPTION_LAST},
	{"last-depth", required_argument, NULL, OPTION_LAST_DEPTH},
	{"json", no_argument, NULL, OPTION_JSON},
	{"path", required_argument, NULL, OPTION_PATH},
	{"crop", required_argument, NULL, OPTION_CROP},
	{"crop-anchor", required_argument, NULL, OPTION_CROP_ANCHOR},
	{"sections", required_argument, NULL, OPTION_SECTIONS},
	{0},
};

static const char *const section_names[] = {
	"self", "total", "callers", "callees", "groups", "tail", NULL,
};

// The options whose meaning depends on others.
struct given {
	const char *top;
	const char *crop;
	const char *anchor;
	const char *sections;
};

const char *section_name(enum section section)
{
	return section_names[section];
}

// The word's place in `choices`, which NULL ends.
static size_t choose(const char *option, struct str word, const char *const *choices)
{
	struct error message = {0};
	for (size_t i = 0; choices[i]; i++) {
		if (str_equal(word, str_from(choices[i])))
			return i;
		error_append(&message, "%s%s",
		             i == 0           ? ""
		             : choices[i + 1] ? ", "
		                              : " or ",
		             choices[i]);
	}
	cli_usage_error("%s takes %s, not '%.*s'", option, message.message, (int)word.len,
	                word.data);
}

static size_t parse_count(const char *option, const char *text, int64_t max)
{
	return (size_t)cli_integer(option, text, 0, max);
}

static void take_option(struct options *opts, struct given *given, int option)
{
	static const char *const path_styles[] = {"full", "short", NULL};
	switch (option) {
	case OPTION_TOP:
		given->top = optarg;
		break;
	case OPTION_CALLERS:
		profile_options_set_pattern(&opts->callers, "--callers", optarg);
		break;
	case OPTION_CALLEES:
		profile_options_set_pattern(&opts->callees, "--callees", optarg);
		break;
	case OPTION_WITH_OPCODE:
		opts->common.view.with_opcode = true;
		break;
	case OPTION_GROUP_BY:
		if (opts->group_by && strcmp(opts->group_by, optarg) != 0)
			cli_usage_error(
				"--group-by takes one key; to group by '%s' within one '%s', choose its samples with rbt-filter --where",
				optarg, opts->group_by);
		opts->group_by = optarg;
		break;
	case OPTION_LAST:
		opts->rows[SECTION_TAIL] = optarg ? parse_count("--last", optarg, MAX_LAST) : 1;
		break;
	case OPTION_LAST_DEPTH:
		opts->last_depth = parse_count("--last-depth", optarg, INT64_MAX);
		break;
	case OPTION_JSON:
		opts->json = true;
		break;
	case OPTION_PATH:
		opts->short_paths = choose("--path", str_from(optarg), path_styles) > 0;
		break;
	case OPTION_CROP:
		given->crop = optarg;
		break;
	case OPTION_CROP_ANCHOR:
		given->anchor = optarg;
		break;
	case OPTION_SECTIONS:
		given->sections = optarg;
		break;
	default:
		profile_options_take(&opts->common, option);
	}
}

static void settle_rows(struct options *opts, const char *given_top)
{
	// A script that does not ask for the top rows is likely to add them all up.
	const size_t usual = opts->json ? SIZE_MAX : DEFAULT_ROWS;
	const size_t top = given_top ? parse_count("--top", given_top, INT64_MAX) : usual;
	const size_t asked_for = top > 0 ? top : usual;
	opts->rows[SECTION_SELF] = opts->rows[SECTION_TOTAL] = top;
	opts->rows[SECTION_CALLERS] = opts->callers ? asked_for : 0;
	opts->rows[SECTION_CALLEES] = opts->callees ? asked_for : 0;
	if (opts->group_by)
		opts->rows[SECTION_GROUPS] = opts->json ? SIZE_MAX : asked_for;
}

// Leaves out the sections that have nothing to show.
static void settle_layout(struct options *opts, const char *spec)
{
	bool starts_row = true;
	for (const char *rest = spec;; rest++) {
		rest += strspn(rest, " ");
		struct str name = {rest, strcspn(rest, ",+")};
		rest += name.len;
		while (str_ends_with(name, STR(" ")))
			name.len--;

		const enum section section =
			(enum section)choose("--sections", name, section_names);
		if (opts->layout_count == MAX_PLACEMENTS)
			cli_usage_error("--sections takes at most %d names", MAX_PLACEMENTS);
		if (opts->rows[section] > 0) {
			opts->layout[opts->layout_count++] =
				(struct placed_section){section, starts_row};
			starts_row = false;
		}
		if (*rest == '\0')
			return;
		starts_row |= *rest == ',';
	}
}

static void settle_width(struct options *opts, const struct given *given)
{
	static const char *const anchors[] = {"left", "right", "names", NULL};
	opts->anchor = given->crop ? ANCHOR_LEFT : ANCHOR_NAMES;
	if (given->anchor)
		opts->anchor =
			(enum crop_anchor)choose("--crop-anchor", str_from(given->anchor), anchors);

	// This is how watch runs us.
	const bool is_relayed =
		getenv("COLUMNS") && !isatty(STDOUT_FILENO) && !opts->common.input.output_path;
	// Outside a UTF-8 locale, watch garbles every line that is not ASCII.
	opts->ascii = is_relayed && !display_locale_is_utf8();

	if (!given->crop) {
		opts->screen_width =
			opts->common.input.output_path ? 0 : display_columns(STDOUT_FILENO);
		// It also loses a blank line that follows a full one.
		if (is_relayed && opts->screen_width > 1)
			opts->screen_width--;
	} else if (strcmp(given->crop, "auto") == 0) {
		for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !opts->screen_width; fd++)
			opts->screen_width = display_columns(fd);
		if (!opts->screen_width)
			opts->screen_width = DEFAULT_SCREEN_WIDTH;
	} else {
		opts->section_width = parse_count("--crop, unless auto,", given->crop, INT64_MAX);
	}
}

static bool is_placed(const struct options *opts, enum section section)
{
	for (size_t i = 0; i < opts->layout_count; i++)
		if (opts->layout[i].section == section)
			return true;
	return false;
}

void options_warn_if_idle(const struct options *opts)
{
	static const char *const askers[SECTION_COUNT] = {
		[SECTION_CALLERS] = "--callers",
		[SECTION_CALLEES] = "--callees",
		[SECTION_GROUPS] = "--group-by",
		[SECTION_TAIL] = "--last",
	};
	if (opts->last_depth > 0 && opts->rows[SECTION_TAIL] == 0)
		message_warn("--last-depth has no effect without --last");
	if (opts->json && opts->has_layout_options)
		message_warn(
			"--path, --crop, --crop-anchor and --sections have no effect on --json");
	for (enum section section = 0; section < SECTION_COUNT && !opts->json; section++)
		if (askers[section] && opts->rows[section] > 0 && !is_placed(opts, section))
			message_warn("%s has no effect, since --sections leaves out %s",
			             askers[section], section_name(section));
}

struct options options_parse(int argc, char **argv)
{
	struct options opts = {.common.input.shows_progress = true};
	struct given given = {0};
	for (int option; (option = profile_options_next(argc, argv, known_options,
	                                                "callers callees group-by")) != -1;)
		take_option(&opts, &given, option);
	settle_rows(&opts, given.top);
	settle_layout(&opts,
	              given.sections ? given.sections : "self,total,callers,callees,groups,tail");
	settle_width(&opts, &given);
	opts.common.input.totals_only =
		opts.common.weight == WEIGHT_TIME && !opts.group_by && opts.rows[SECTION_TAIL] == 0;
	trace_input_take_operands(&opts.common.input, argc, argv);
	opts.has_layout_options = opts.short_paths || given.crop || given.anchor || given.sections;
	return opts;
}

void options_free(struct options *opts)
{
	profile_options_free(&opts->common);
	pattern_free(opts->callers);
	pattern_free(opts->callees);
}
