#include "cmd/rbt-analyze/options.h"

#include <unistd.h>

#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_SCREEN_WIDTH = 80,
	MAX_LAST = 100000,
};

static void take_group_by(const struct option_use *use)
{
	const char **key = use->field;
	if (*key && strcmp(*key, use->text) != 0)
		cli_usage_error(
			"--group-by takes one key; to group by '%s' within one '%s', choose its samples with rbt-filter --where",
			use->text, *key);
	*key = use->text;
}

#define ALL_SECTIONS "self,total,callers,callees,groups,tail"
#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.table = profile_rows},
	{.table = profile_opcode_rows},
	{.help = "What to show:"},
	{"top", 0, option_integer, AT(rows[SECTION_SELF]), "N",
         .help = "rows in each table (default 20); 0 hides self and total"},
	{"callers", 0, option_frame_pattern, AT(callers), "RE", .is_repeatable = true,
         .help = "who calls the frames that match"},
	{"callees", 0, option_frame_pattern, AT(callees), "RE", .is_repeatable = true,
         .help = "what the frames that match call"},
	{"group-by", 0, take_group_by, AT(group_by), "KEY", .is_repeatable = true,
         .help = "samples by route, call, call_kind, request, state, pid or an annotation"},
	{"last", 0, option_integer, AT(rows[SECTION_TAIL]), "[N]", .max = MAX_LAST,
         .help = "the last N samples (default 1)"},
	{"last-depth", 0, option_integer, AT(last_depth), "N",
         .help = "only the innermost N frames of those"},
	{.help = "How to show it:"},
	{"json", 0, option_flag, AT(json),
         .help = "one JSON object, with all rows unless --top is given"},
	{"path", 0, option_choice, AT(short_paths), "full|short",
         .help = "short leaves out directories"},
	{"crop", 0, option_text, AT(crop), "N|auto",
         .help = "each section's width; 0 is no limit. By default it fits the terminal or $COLUMNS"},
	{"crop-anchor", 0, option_choice, AT(anchor), "left|right|names",
         .help = "the part of a long frame to keep"},
	{"sections", 0, option_text, AT(sections), "SPEC",
         .help = "the order; ',' starts a row and '+' a column (default " ALL_SECTIONS ")"},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-analyze",
	.usage = "Usage: rbt-analyze [OPTION]... [FILE]...\n"
		 "Rank the frames of a trace by the time spent in them and under them.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  watch -n0.2 'rbt-analyze --top=10 < t.rbt'\n"
		    "  rbt-analyze --no-line --hide='^Symfony' --callers='^PDO' t.rbt\n"
		    "  rbt-analyze --group-by=pid --json t.rbt | jq .groups\n",
	.max_operands = OPERANDS_UNLIMITED,
};

const char *section_name(enum section section)
{
	static const char *const names[] = {"self",    "total",  "callers",
	                                    "callees", "groups", "tail"};
	return names[section];
}

static void settle_rows(struct options *opts)
{
	// A script that does not ask for the top rows is likely to add them all up.
	const size_t usual = opts->json ? SIZE_MAX : DEFAULT_ROWS;
	const size_t top = option_is_given("top") ? opts->rows[SECTION_SELF] : usual;
	const size_t asked_for = top > 0 ? top : usual;
	opts->rows[SECTION_SELF] = opts->rows[SECTION_TOTAL] = top;
	opts->rows[SECTION_CALLERS] = opts->callers ? asked_for : 0;
	opts->rows[SECTION_CALLEES] = opts->callees ? asked_for : 0;
	if (opts->group_by)
		opts->rows[SECTION_GROUPS] = opts->json ? SIZE_MAX : asked_for;
}

// Leaves out the sections that have nothing to show.
static void settle_layout(struct options *opts)
{
	bool starts_row = true;
	for (const char *rest = opts->sections;; rest++) {
		rest += strspn(rest, " ");
		struct str name = {rest, strcspn(rest, ",+")};
		rest += name.len;
		while (str_ends_with(name, STR(" ")))
			name.len--;

		const enum section section = (enum section)option_parse_choice(
			"--sections", name, "self|total|callers|callees|groups|tail");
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

static void settle_width(struct options *opts)
{
	if (!option_is_given("crop-anchor"))
		opts->anchor = opts->crop ? ANCHOR_LEFT : ANCHOR_NAMES;

	// This is how watch runs us.
	const bool is_relayed =
		getenv("COLUMNS") && !isatty(STDOUT_FILENO) && !opts->common.input.output_path;
	// Outside a UTF-8 locale, watch garbles every line that is not ASCII.
	opts->ascii = is_relayed && !display_locale_is_utf8();

	if (!opts->crop) {
		opts->screen_width =
			opts->common.input.output_path ? 0 : display_columns(STDOUT_FILENO);
		// It also loses a blank line that follows a full one.
		if (is_relayed && opts->screen_width > 1)
			opts->screen_width--;
	} else if (strcmp(opts->crop, "auto") == 0) {
		for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !opts->screen_width; fd++)
			opts->screen_width = display_columns(fd);
		if (!opts->screen_width)
			opts->screen_width = DEFAULT_SCREEN_WIDTH;
	} else {
		opts->section_width = (size_t)option_parse_integer("--crop, unless auto,",
		                                                   opts->crop, 0, INT64_MAX);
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
	if (opts->json && (opts->short_paths || opts->crop || option_is_given("crop-anchor") ||
	                   option_is_given("sections")))
		message_warn(
			"--path, --crop, --crop-anchor and --sections have no effect on --json");
	for (enum section section = 0; section < SECTION_COUNT && !opts->json; section++)
		if (askers[section] && opts->rows[section] > 0 && !is_placed(opts, section))
			message_warn("%s has no effect, since --sections leaves out %s",
			             askers[section], section_name(section));
}

struct options analyze_options_parse(int argc, char **argv)
{
	struct options opts = {.common.input.shows_progress = true, .sections = ALL_SECTIONS};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	settle_rows(&opts);
	settle_layout(&opts);
	settle_width(&opts);
	opts.common.input.totals_only = !opts.group_by && opts.rows[SECTION_TAIL] == 0;
	opts.common.input.paths = trace_operands(files, &opts.common.input.path_count);
	return opts;
}

void options_free(struct options *opts)
{
	profile_options_free(&opts->common);
	pattern_free(opts->callers);
	pattern_free(opts->callees);
}
