// rbt-diff: what got slower or faster between two traces.

#include <unistd.h>

#include "cmd/rbt-diff/report.h"
#include "formats/profile_input.h"
#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"

enum {
	TEXT_ROWS = 10,
	MESSAGE_NAME_COLUMNS = 200,
};

static const struct cli_program program = {
	.name = "rbt-diff",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-diff [OPTION]... BEFORE AFTER\n"
		"Show which functions take a larger or smaller share of time, and which changes\n"
		"are within sampling noise. The traces may differ in length and period.\n"
		"\n"
		"Each is .rbt or phpspy text, gzipped or not. One may be -, for standard input.\n"
		"\n"
		"What to count (RE is a PCRE pattern, tested against FUNCTION FILE:LINE):\n"
		"      --hide=RE         first remove the frames that match\n"
		"      --match=RE        count only samples with a frame that matches\n"
		"      --no-line         count by function, which is the default\n" PROFILE_LINES_HELP
			TRACE_PERIOD_HELP "\n"
		"What to write:\n"
		"      --top=N           rows in each ranking; 0 for all\n"
		"      --json            write JSON\n"
		"      --flamegraph      write a red and blue flame graph, as SVG\n"
		"      --fail-over=POINTS\n"
		"                        end with status 1 if a share rose by more than that\n"
		"                        many percentage points, and beyond noise\n" PROFILE_OUTPUT_HELP
		"\n"
		"Examples:\n"
		"  rbt-diff before.rbt after.rbt\n"
		"  rbt-diff --flamegraph before.rbt after.rbt > diff.svg\n"
		"  php-stackwalk -H 1000 -- php job.php | rbt-diff --fail-over=5 baseline.rbt -\n",
};

enum option_id {
	OPTION_TOP = PROFILE_OPTION_END,
	OPTION_JSON,
	OPTION_FLAMEGRAPH,
	OPTION_FAIL_OVER,
};

struct options {
	struct profile_options common;
	const char *paths[2];
	size_t top;
	bool is_json;
	bool is_flame_graph;
	double allowed_points;
};

static double parse_points(const char *text)
{
	char *end;
	const double points = strtod(text, &end);
	if (end == text || *end || !(points >= 0 && points <= 100))
		cli_usage_error("--fail-over takes percentage points from 0 to 100, not '%s'",
		                text);
	return points;
}

static void take_operands(struct options *opts, int argc, char **argv)
{
	if (argc - optind != 2)
		cli_usage_error("needs two traces: BEFORE and AFTER");
	opts->paths[0] = argv[optind];
	opts->paths[1] = argv[optind + 1];
	if (strcmp(opts->paths[0], "-") == 0 && strcmp(opts->paths[1], "-") == 0)
		cli_usage_error("only one of the traces can be standard input");
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		PROFILE_OPTIONS,
		PROFILE_LINES_OPTION,
		{"top", required_argument, NULL, OPTION_TOP},
		{"json", no_argument, NULL, OPTION_JSON},
		{"flamegraph", no_argument, NULL, OPTION_FLAMEGRAPH},
		{"fail-over", required_argument, NULL, OPTION_FAIL_OVER},
		{0},
	};
	struct options opts = {.common.view = PROFILE_VIEW_FUNCTIONS, .allowed_points = INFINITY};
	for (int option; (option = profile_options_next(argc, argv, known, "")) != -1;) {
		if (option == OPTION_TOP)
			opts.top = cli_row_limit("--top", optarg);
		else if (option == OPTION_JSON)
			opts.is_json = true;
		else if (option == OPTION_FLAMEGRAPH)
			opts.is_flame_graph = true;
		else if (option == OPTION_FAIL_OVER)
			opts.allowed_points = parse_points(optarg);
		else
			profile_options_take(&opts.common, option);
	}
	if (opts.common.weight != WEIGHT_TIME)
		cli_usage_error("only time can be compared; for memory, use heap-diff");
	if (opts.is_json && opts.is_flame_graph)
		cli_usage_error("--json and --flamegraph exclude each other");
	take_operands(&opts, argc, argv);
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
	if (!profile_load(profile, &reading, NULL, err))
		return false;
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
	if (profile_is_of_calls(&before) != profile_is_of_calls(&after))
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
	cli_init(&program);
	struct options opts = parse_options(argc, argv);
	struct error err = {0};
	const bool has_passed = compare(&opts, &err);
	profile_options_free(&opts.common);
	return has_passed ? EXIT_SUCCESS : cli_fail(&err);
}
