#include "libcommon/options/profile_options.h"

#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"

#define AT(field) OPTION_FIELD(struct profile_options, field)

void option_frame_pattern(const struct option_use *use)
{
	struct pattern **pattern = use->field;
	struct error err = {0};
	if (*pattern)
		cli_usage_error("%s is given twice; join the patterns with |", use->name);
	*pattern = frame_pattern_compile(use->text, &err);
	if (!*pattern)
		cli_usage_error("%s: %s", use->name, err.message);
}

void option_state(const struct option_use *use)
{
	enum sample_state *state = use->field;
	*state = sample_state_named(str_from(use->text));
	if (*state == STATE_UNKNOWN)
		option_refuse(use, "running, queued or waiting");
}

void option_call(const struct option_use *use)
{
	struct str target = str_from(use->text);
	const enum call_kind kind = call_kind_named(scan_field(&target, STR(" ")));
	if (kind == CALL_NONE)
		option_refuse(use, "sql, http, cache, file, lock, sleep, process, dns or socket, "
		                   "alone or with a space and a target");
	*(struct call *)use->field = (struct call){kind, .target = target};
}

static void take_no_line(const struct option_use *use)
{
	struct profile_view *view = use->field;
	view->no_line = use->row->constant;
	view->keeps_file = false;
}

static void take_output(const struct option_use *use)
{
	*(const char **)use->field = strcmp(use->text, "-") == 0 ? NULL : use->text;
}

const struct option_row profile_view_rows[] = {
	{.help = "What to count (RE is a PCRE pattern, tested against FUNCTION FILE:LINE):"},
	{"hide", 0, option_frame_pattern, AT(view.hide), "RE", .is_repeatable = true,
         .help = "first remove the frames that match"},
	{"match", 0, option_frame_pattern, AT(view.match), "RE", .is_repeatable = true,
         .help = "count only samples with a frame that matches"},
	{"state", 0, option_state, AT(view.state), "STATE",
         .help = "count only samples that were running (the CPU profile), queued or waiting"},
	TRACE_PERIOD_ROW(AT(input.period_us)),
	{"no-line", 0, take_no_line, AT(view), .constant = true,
         .help = "count by function, not by line"},
	{0},
};

const struct option_row profile_rows[] = {
	{.table = profile_view_rows},
	{"weight", 0, option_choice, AT(weight), "auto|time|memory",
         .help = "refuse a trace that weighs something else; memory is for php-probe --allocs"},
	{0},
};

const struct option_row profile_lines_rows[] = {
	{"lines", 0, take_no_line, AT(view), .help = "tell the lines of a function apart"},
	{0},
};

const struct option_row profile_opcode_rows[] = {
	{"with-opcode", 0, option_flag, AT(view.with_opcode),
         .help = "count each opcode of a line apart"},
	{0},
};

const struct option_row profile_output_rows[] = {
	{"output", 'o', take_output, AT(input.output_path), "FILE",
         .help = "write there instead of standard output"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

void profile_options_parse(const struct program *program, int argc, char **argv,
                           struct profile_options *opts)
{
	opts->input.paths =
		trace_operands(options_parse(program, argc, argv, opts), &opts->input.path_count);
}
