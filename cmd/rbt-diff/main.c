// rbt-diff: what got slower or faster between two traces, or two sets of them.

#include <unistd.h>

#include "cmd/rbt-diff/gate.h"
#include "cmd/rbt-diff/report.h"
#include "libcommon/base/huge_pages.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/options/profile_options.h"

enum {
	TEXT_ROWS = 10,
};

struct options {
	struct profile_options common;
	struct operands files[WHEN_COUNT];
	enum diff_basis basis;
	size_t top;
	bool is_json;
	bool is_flame_graph;
	double allowed_points;
};

static void take_points(const struct option_use *use)
{
	char *end;
	const double points = strtod(use->text, &end);
	if (end == use->text || *end || !(points >= 0 && isfinite(points)))
		option_refuse(use, "a number of percentage points, such as 5");
	*(double *)use->field = points;
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.table = profile_view_rows},
	{.table = profile_lines_rows},
	{"weight", 0, option_choice, AT(common.weight), .value = "auto|time|memory"},
	{"basis", 0, option_choice, AT(basis), "auto|run|request|share",
         .help = "compare the time of a whole run, the time of a request, or shares (default: what the traces allow)"},
	{.help = "What to write:"},
	{"top", 0, option_rows, AT(top), "N", .help = "rows in each ranking; 0 for all"},
	{"json", 0, option_flag, AT(is_json), .excludes = "flamegraph", .help = "write JSON"},
	{"flamegraph", 0, option_flag, AT(is_flame_graph),
         .help = "write a red and blue flame graph, as SVG"},
	{"fail-over", 0, take_points, AT(allowed_points), "POINTS",
         .help = "end with status 1 if a run failed, or if the total, a route or a function rose "
                 "beyond noise and by more than that many percent of the earlier total"},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-diff",
	.usage = "Usage: rbt-diff [OPTION]... BEFORE AFTER\n"
		 "  or:  rbt-diff [OPTION]... BEFORE... vs AFTER...\n"
		 "Show what got slower or faster, and which changes are within noise. It compares\n"
		 "the time of whole runs of a launched command, or of requests route by route, or\n"
		 "else shares. Several runs a side show how much they vary. Traces of\n"
		 "php-probe --allocs are compared in bytes.\n"
		 "\n"
		 "Each is .rbt or phpspy text, gzipped or not. One may be -, for standard input.\n"
		 "They are compared by function, unless --lines is given.\n",
	.options = options,
	.examples =
		"  rbt-diff before.rbt after.rbt\n"
		"  rbt-diff --fail-over=5 main-*.rbt vs branch-*.rbt\n"
		"  rbt-diff --flamegraph before.rbt after.rbt > diff.svg\n"
		"  php-stackwalk -H 1000 -- php job.php | rbt-diff --fail-over=5 baseline.rbt -\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static void split_operands(struct operands files, struct operands *sides)
{
	size_t middle = 0, separators = 0, pipes = 0;
	for (size_t i = 0; i < files.count; i++) {
		pipes += strcmp(files.words[i], "-") == 0;
		if (strcmp(files.words[i], "vs") == 0) {
			middle = i;
			separators++;
		}
	}
	if (files.count == 2) {
		sides[BEFORE] = (struct operands){files.words, 1};
		sides[AFTER] = (struct operands){files.words + 1, 1};
	} else if (separators == 1 && middle > 0 && middle < files.count - 1) {
		sides[BEFORE] = (struct operands){files.words, middle};
		sides[AFTER] =
			(struct operands){files.words + middle + 1, files.count - middle - 1};
	} else {
		cli_usage_error("needs two traces, BEFORE and AFTER, or several with the word vs "
		                "between the sides");
	}
	if (pipes > 1)
		cli_usage_error("only one of the traces can be standard input");
}

static struct options parse_options(int argc, char **argv)
{
	struct options opts = {.common.view.no_line = true, .allowed_points = INFINITY};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	split_operands(files, opts.files);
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

static bool read_input(struct diff_side *side, const char *path, const struct options *opts,
                       struct error *err)
{
	struct trace_input_options reading = opts->common.input;
	reading.paths = &path;
	reading.path_count = 1;
	reading.with_records = reading.is_all_or_nothing = reading.shows_progress = true;
	AUTO(trace_input_free) struct trace_input *input = trace_input_open(&reading, err);
	if (!input)
		return false;
	shutdown_catch_signals(SHUTDOWN_AWAIT_INPUT);
	diff_side_start_input(side, name_of(path));
	for (const struct sample *sample; (sample = trace_input_next(input));) {
		if (!diff_side_add(side, sample, err)) {
			trace_input_abandon(input, err);
			break;
		}
	}
	diff_side_end_input(side);
	shutdown_input_has_ended();
	return trace_input_report(input, err);
}

static bool check_runs(const struct diff_side *side, struct error *err)
{
	if ((side->profile.is_of_calls || side->profile.is_of_bytes) && side->runs.count > 1)
		return error_set(err, "counts of %s are exact, so give one trace of them a side",
		                 side->profile.is_of_calls ? "calls" : "bytes");
	for (size_t i = 0; i < side->runs.count; i++) {
		const struct diff_run *run = &side->runs.items[i];
		if (run->matched_us > 0)
			continue;
		if (!gate_check_exits(side, false, err))
			return false;
		AUTO(buffer_free) struct buffer name = {0};
		add_run_name(&name, side, i);
		return error_set(err, "%s: %s, so there is nothing to compare",
		                 buffer_cstring(&name),
		                 run->whole.sampled_us == 0 ? "it has no samples"
		                 : side->profile.view.state != STATE_UNKNOWN
		                         ? "--state, --match and --hide leave none of its samples"
		                         : "--match and --hide leave none of its samples");
	}
	return true;
}

static bool load(struct diff_side *side, struct operands files, const struct options *opts,
                 struct error *err)
{
	side->profile.view = opts->common.view;
	side->profile.view.keeps_file = true;
	side->profile.weight_kind = opts->common.weight;
	for (size_t i = 0; i < files.count; i++)
		if (!read_input(side, files.words[i], opts, err))
			return false;
	if (!profile_check(&side->profile, err))
		return error_prefix(err, "%s", name_of(files.words[0]));
	return check_runs(side, err);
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

static bool check_basis(const struct profile_diff *diff, enum diff_basis wanted, struct error *err)
{
	const struct str before = profile_clock(&diff->sides[BEFORE].profile);
	const struct str after = profile_clock(&diff->sides[AFTER].profile);
	if (wanted == BASIS_REQUEST && profile_diff_is_of_bytes(diff))
		return error_set(err,
		                 "--basis: traces of allocations have no requests; leave it out");
	if (wanted != BASIS_AUTO && wanted != diff->basis.kind)
		return error_set(err, "--basis: time cannot be compared, because %s",
		                 report_share_reason(diff->basis.reason));
	if (!str_equal(before, after))
		message_warn(
			"the traces have different clocks, %.*s and %.*s, so waiting shows as a change",
			(int)before.len, before.data, (int)after.len, after.data);
	return true;
}

static const char *kind_of(const struct profile *profile)
{
	return profile->is_of_live_bytes ? "has the bytes that are still held"
	       : profile->is_of_bytes    ? "has the bytes that were allocated"
	       : profile->is_of_calls    ? "counts calls"
	                                 : "samples time";
}

static bool compare(struct diff_side *sides, const struct options *opts, struct error *err)
{
	const char *output_path = opts->common.input.output_path;
	for (enum when when = 0; when < WHEN_COUNT; when++)
		if (!input_check_paths((const char *const *)opts->files[when].words,
		                       opts->files[when].count, output_path, err))
			return false;
	AUTO(output_free)
	struct output *out = output_open_document(output_path, OUTPUT_PUBLIC, err);
	if (!out || !load(&sides[BEFORE], opts->files[BEFORE], opts, err) ||
	    !load(&sides[AFTER], opts->files[AFTER], opts, err))
		return false;
	const char *before = kind_of(&sides[BEFORE].profile),
		   *after = kind_of(&sides[AFTER].profile);
	if (strcmp(before, after) != 0)
		return error_set(
			err,
			"one trace %s and the other %s, so they cannot be compared; record both in the same way",
			before, after);
	profile_warn_if_unmatched(opts->common.view.hide, "--hide");

	AUTO(profile_diff_free) struct profile_diff diff = profile_diff_make(sides, opts->basis);
	if (!check_basis(&diff, opts->basis, err))
		return false;
	add_report(&out->pending, &diff, opts);
	if (!output_close(out, err))
		return false;
	if (isfinite(opts->allowed_points))
		return gate_check(&diff, opts->allowed_points, err);
	for (enum when when = 0; when < WHEN_COUNT; when++)
		if (!gate_check_exits(&sides[when], diff.basis.kind == BASIS_REQUEST, err))
			message_warn("%s", err->message);
	return true;
}

int main(int argc, char **argv)
{
	struct options opts = parse_options(argc, argv);
	struct error err = {0};
	AUTO(routes_free) struct routes routes = {0};
	struct diff_side sides[WHEN_COUNT] = {{.routes = &routes}, {.routes = &routes}};
	huge_pages_prefer();
	const bool has_passed = compare(sides, &opts, &err);
	for (enum when when = 0; when < WHEN_COUNT; when++)
		diff_side_free(&sides[when]);
	profile_options_free(&opts.common);
	return has_passed ? EXIT_SUCCESS : cli_fail(&err);
}
