// rbt-diff: what got slower or faster between two traces.

#include <unistd.h>

#include "cmd/rbt-diff/report.h"
#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"

enum {
	TEXT_ROWS = 10,
	MESSAGE_NAME_COLUMNS = 200,
};

struct options {
	struct profile_options common;
	const char *const *paths;
	size_t top;
	bool is_json;
	bool is_flame_graph;
	double allowed_points;
};

static void take_points(const struct option_use *use)
{
	char *end;
	const double points = strtod(use->text, &end);
	if (end == use->text || *end || !(points >= 0 && points <= 100))
		option_refuse(use, "percentage points from 0 to 100");
	*(double *)use->field = points;
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.table = profile_view_rows},
	{.table = profile_lines_rows},
	{"weight", 0, option_choice, AT(common.weight), .value = "time|memory"},
	{.help = "What to write:"},
	{"top", 0, option_rows, AT(top), "N", .help = "rows in each ranking; 0 for all"},
	{"json", 0, option_flag, AT(is_json), .excludes = "flamegraph", .help = "write JSON"},
	{"flamegraph", 0, option_flag, AT(is_flame_graph),
         .help = "write a red and blue flame graph, as SVG"},
	{"fail-over", 0, take_points, AT(allowed_points), "POINTS",
         .help = "end with status 1 if a share rose by more than that many percentage "
                 "points, and beyond noise"},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-diff",
	.usage = "Usage: rbt-diff [OPTION]... BEFORE AFTER\n"
		 "Show which functions take a larger or smaller share of time, and which changes\n"
		 "are within sampling noise. The traces may differ in length and period.\n"
		 "\n"
		 "Each is .rbt or phpspy text, gzipped or not. One may be -, for standard input.\n"
		 "They are compared by function, unless --lines is given.\n",
	.options = options,
	.examples =
		"  rbt-diff before.rbt after.rbt\n"
		"  rbt-diff --flamegraph before.rbt after.rbt > diff.svg\n"
		"  php-stackwalk -H 1000 -- php job.php | rbt-diff --fail-over=5 baseline.rbt -\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static struct options parse_options(int argc, char **argv)
{
	struct options opts = {.common.view.no_line = true, .allowed_points = INFINITY};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	if (opts.common.weight != WEIGHT_TIME)
		cli_usage_error("only time can be compared; for memory, use heap-diff");
	if (files.count != 2)
		cli_usage_error("needs two traces: BEFORE and AFTER");
	opts.paths = (const char *const *)files.words;
	if (strcmp(opts.paths[0], "-") == 0 && strcmp(opts.paths[1], "-") == 0)
		cli_usage_error("only one of the traces can be standard input");
	if (opts.is_flame_graph)
		cli_refuse_terminal(opts.common.input.output_path, "a picture", ".svg");
	if (opts.is_flame_graph && opts.top > 0)
		message_warn("--top has no effect on --flamegraph");
	if (opts.top == 0)
		opts.top = opts.is_json ? SIZE_MAX : TEXT_ROWS;
	return opts;
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool load(struct profile *profile, const char *path, const struct options *opts,
                 struct error *err)
{
	struct profile_options reading = opts->common;
	reading.view.keeps_file = true;
	reading.input.paths = &path;
	reading.input.path_count = 1;
	if (!profile_load(profile, &reading, NULL, err)) {
		if (profile->samples == 0 && profile->states.of[STATE_UNKNOWN] > 0)
			error_prefix(err, "%s", name_of(path));
		return false;
	}
	return profile->weight > 0 ||
	       error_set(err, "%s: %s, so there are no shares to compare", name_of(path),
	                 profile->samples ? "--match and --hide leave none of its samples"
	                                  : "it has no samples");
}

static void add_report(struct buffer *out, const struct profile_diff *diff,
                       const struct options *opts)
{
	if (opts->is_json) {
		report_add_json(out, diff, opts->top);
	} else if (opts->is_flame_graph) {
		report_add_flame_graph(out, diff);
	} else {
		const int fd = opts->common.input.output_path ? -1 : STDOUT_FILENO;
		struct text_page page = text_page_for(out, fd);
		report_add_text(&page, diff, opts->top);
	}
}

struct rise {
	struct str function;
	enum measure measure;
	double points;
};

// The largest among those that are significant, or among those that are not.
static struct rise largest_rise(const struct profile_diff *diff, bool is_significant)
{
	struct rise largest = {0};
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		for (size_t i = 0; i < diff->row_count[measure]; i++) {
			const struct profile_diff_row *row = &diff->rows[measure][i];
			// Rounded, so that a rise of just the allowed points is not over them.
			const double points = round(1e11 * change_size(row->by[measure])) / 1e9;
			const bool is_real = profile_diff_is_of_calls(diff) ||
			                     change_is_significant(row->by[measure]);
			if (is_real == is_significant && points > largest.points)
				largest = (struct rise){row->function, measure, points};
		}
	}
	return largest;
}

static bool check_rises(const struct profile_diff *diff, double allowed, struct error *err)
{
	struct rise rise = largest_rise(diff, true);
	const bool has_failed = rise.points > allowed;
	if (!has_failed)
		rise = largest_rise(diff, false);
	if (rise.points <= allowed)
		return true;

	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "the %s share of ", rise.measure == MEASURE_SELF ? "self" : "total");
	display_add_cropped(&text, rise.function, MESSAGE_NAME_COLUMNS, DISPLAY_KEEP_END);
	buffer_printf(&text, " rose by %.2f points", rise.points);
	if (has_failed)
		return error_set(err, "%s, and --fail-over allows %g", buffer_cstring(&text),
		                 allowed);
	message_warn("%s, which passes because it is within sampling noise; record more samples to "
	             "tell",
	             buffer_cstring(&text));
	return true;
}

static bool compare(const struct options *opts, struct error *err)
{
	const char *output_path = opts->common.input.output_path;
	if (!input_check_paths(opts->paths, 2, output_path, err))
		return false;
	AUTO(profile_free) struct profile before = {0};
	AUTO(profile_free) struct profile after = {0};
	AUTO(output_free)
	struct output *out = output_open_document(output_path, OUTPUT_PUBLIC, err);
	if (!out || !load(&before, opts->paths[0], opts, err) ||
	    !load(&after, opts->paths[1], opts, err))
		return false;
	if (before.is_of_calls != after.is_of_calls)
		return error_set(
			err,
			"one trace counts calls and the other samples time, so they cannot be compared; record both in the same way");
	profile_warn_if_unmatched(opts->common.view.hide, "--hide");
	if (!str_equal(buffer_str(&before.clock), buffer_str(&after.clock)))
		message_warn(
			"the traces have different clocks, %s and %s, so waiting shows as a change",
			buffer_cstring(&before.clock), buffer_cstring(&after.clock));

	AUTO(profile_diff_free)
	struct profile_diff diff =
		profile_diff_make((struct diff_side){name_of(opts->paths[0]), &before},
	                          (struct diff_side){name_of(opts->paths[1]), &after});
	add_report(&out->pending, &diff, opts);
	return output_close(out, err) && check_rises(&diff, opts->allowed_points, err);
}

int main(int argc, char **argv)
{
	struct options opts = parse_options(argc, argv);
	struct error err = {0};
	const bool has_passed = compare(&opts, &err);
	profile_options_free(&opts.common);
	return has_passed ? EXIT_SUCCESS : cli_fail(&err);
}
