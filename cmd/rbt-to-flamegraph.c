// rbt-to-flamegraph: draw a trace, or folded stacks, as an SVG.

#include <inttypes.h>

#include "formats/export/flame_graph.h"
#include "formats/export/folded_reader.h"
#include "formats/profile_input.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"

static const struct cli_program program = {
	.name = "rbt-to-flamegraph",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-to-flamegraph [OPTION]... [FILE]...\n"
		"Draw a flame graph: one SVG, with zoom and search in a browser.\n"
		"\n" TRACE_INPUT_HELP
		"It may also be folded stacks: lines of ROOT;...;LEAF NUMBER.\n"
		"\n" PROFILE_OPTIONS_HELP PROFILE_LINES_HELP "\n"
		"What to write:\n"
		"      --title=TEXT      the heading\n"
		"      --unit=NAME       what the numbers of folded stacks count: bytes,\n"
		"                        microseconds, or any word\n" PROFILE_OUTPUT_HELP "\n"
		"Examples:\n"
		"  rbt-to-flamegraph t.rbt > t.svg\n"
		"  heap-report --format=folded h.rmem | rbt-to-flamegraph --unit=bytes > h.svg\n",
};

enum option_id {
	OPTION_TITLE = PROFILE_OPTION_END,
	OPTION_UNIT,
};

struct options {
	struct profile_options common;
	const char *title;
	const char *unit;
	bool needs_trace; // an option was given that folded stacks cannot obey
};

// What was read: traces or folded stacks, but not both.
struct stacks {
	struct profile profile;
	struct folded_reader folded;
	bool is_folded;
	uint64_t multiplier; // see folded_finish()
	struct call_paths paths;
};

struct scale {
	uint64_t whole;
	uint64_t multiplier; // a weight of this much is 1 of the unit
	const char *unit;    // NULL for plain numbers
	uint32_t period_us;  // if all samples have the same one, or else 0
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		PROFILE_OPTIONS,
		PROFILE_LINES_OPTION,
		{"title", required_argument, NULL, OPTION_TITLE},
		{"unit", required_argument, NULL, OPTION_UNIT},
		{0},
	};
	struct options opts = {.common.view = PROFILE_VIEW_FUNCTIONS, .title = "Flame graph"};
	for (int option; (option = profile_options_next(argc, argv, known, "")) != -1;) {
		if (profile_options_take(&opts.common, option))
			opts.needs_trace |= option != 'o';
		else if (option == OPTION_TITLE)
			opts.title = optarg;
		else
			opts.unit = optarg;
	}
	trace_input_take_operands(&opts.common.input, argc, argv);
	cli_refuse_terminal(opts.common.input.output_path, "a picture", ".svg");
	return opts;
}

static void stacks_free(struct stacks *stacks)
{
	profile_free(&stacks->profile);
	folded_reader_free(&stacks->folded);
	call_paths_free(&stacks->paths);
}
DEFINE_AUTO_VALUE(struct stacks, stacks_free)

static bool take_if_folded(void *context, struct input *input)
{
	struct stacks *stacks = context;
	if (!folded_detect(input))
		return false;
	stacks->is_folded = true;
	folded_read(&stacks->folded, input);
	return true;
}

static void add_profile(struct call_paths *paths, const struct profile *profile)
{
	AUTO(free) struct call_amount *amounts = xcalloc(profile->stacks.count, sizeof(*amounts));
	for (size_t id = 0; id < profile->stacks.count; id++)
		amounts[id].weight = profile_stack(profile, id).weight;
	call_paths_add_profile(paths, profile, amounts);
}

static bool load(struct stacks *stacks, const struct options *opts, struct error *err)
{
	struct profile_options reading = opts->common;
	reading.input.take_other_text = take_if_folded;
	reading.input.other_text_context = stacks;
	stacks->folded.paths = &stacks->paths;
	if (!profile_load(&stacks->profile, &reading, NULL, err))
		return false;

	const bool is_trace = stacks->profile.samples > 0;
	if (stacks->is_folded && is_trace)
		return error_set(err, "the inputs are both traces and folded stacks, whose numbers "
		                      "do not add up; pass the traces through rbt-to-folded");
	if (stacks->is_folded && opts->needs_trace)
		return error_set(err,
		                 "the input is folded stacks, to which only --title and --unit "
		                 "apply; give the other options to the command that folds");
	if (is_trace && opts->unit)
		return error_set(err, "--unit is for folded stacks, and the input is a trace; "
		                      "to draw its memory, use --weight=memory");
	const uint64_t skipped = stacks->folded.skipped_lines;
	if (skipped > 0)
		message_warn("skipped %" PRIu64 " unrecognised line%s", skipped,
		             skipped == 1 ? "" : "s");
	stacks->multiplier = folded_finish(&stacks->folded);
	profile_warn_of_patterns(&stacks->profile);
	add_profile(&stacks->paths, &stacks->profile);
	return true;
}

static struct scale scale_of(const struct stacks *stacks, const char *unit)
{
	const struct profile *profile = &stacks->profile;
	struct scale scale = {
		.whole = stacks->paths.weight,
		.multiplier = stacks->multiplier,
		.unit = unit,
	};
	if (profile->samples > 0)
		scale.unit = profile->weight_kind == WEIGHT_MEMORY ? "bytes" : "microseconds";
	if (profile_counts_are_weights(profile) && profile_is_of_calls(profile))
		scale.unit = "calls";
	else if (profile_counts_are_weights(profile))
		scale.period_us = profile->period_us;
	return scale;
}

static void add_number(struct buffer *out, uint64_t weight, uint64_t multiplier)
{
	buffer_printf(out, "%s", count_text(weight / multiplier).text);
	uint64_t fraction = weight % multiplier;
	if (fraction > 0)
		buffer_add_char(out, '.');
	for (uint64_t place = multiplier / 10; fraction > 0; place /= 10) {
		buffer_add_uint(out, fraction / place);
		fraction %= place;
	}
}

static void add_with_unit(struct buffer *out, const struct scale *scale, uint64_t weight)
{
	const uint64_t whole = weight / scale->multiplier;
	// Scaling to a larger unit would round a fraction away in any case.
	const bool can_scale = weight % scale->multiplier == 0 || whole >= 1024;
	if (can_scale && strcmp(scale->unit, "bytes") == 0) {
		buffer_printf(out, "%s", size_text(whole).text);
	} else if (can_scale && strcmp(scale->unit, "microseconds") == 0) {
		buffer_printf(out, "%s", microseconds_text(whole).text);
	} else if (weight == scale->multiplier && strcmp(scale->unit, "calls") == 0) {
		buffer_add_str(out, STR("1 call"));
	} else {
		add_number(out, weight, scale->multiplier);
		buffer_printf(out, " %s", scale->unit);
	}
}

static void add_amount(struct buffer *out, const struct scale *scale, uint64_t weight)
{
	if (scale->unit)
		add_with_unit(out, scale, weight);
	else
		add_number(out, weight, scale->multiplier);
	if (scale->period_us > 0)
		buffer_printf(out, ", %s sample%s", count_text(weight / scale->period_us).text,
		              weight == scale->period_us ? "" : "s");
}

static void add_share(struct buffer *out, const char *label, const struct scale *scale,
                      uint64_t weight)
{
	buffer_printf(out, "%s %.2f%% (", label, 100 * (double)weight / (double)scale->whole);
	add_amount(out, scale, weight);
	buffer_add_char(out, ')');
}

static struct flame_colour describe(const void *context, const struct flame_node *node,
                                    struct buffer *figures)
{
	add_share(figures, "total", context, node->total.weight);
	if (node->self > 0)
		add_share(figures, ", self", context, node->self);
	return flame_colour_by_name(node);
}

static void add_subtitle(struct buffer *out, const struct profile *profile,
                         const struct scale *scale)
{
	add_amount(out, scale, scale->whole);
	if (profile->samples == 0)
		return;
	if (profile->weight_kind == WEIGHT_MEMORY) {
		buffer_add_str(out, STR(" of growth between samples, which is an estimate"));
	} else if (!profile_is_of_calls(profile)) {
		buffer_add_str(out, STR(", "));
		buffer_add_str(out, buffer_str(&profile->clock));
		buffer_add_str(out, STR(" clock"));
	}
	if (profile->matched < profile->samples)
		buffer_printf(out, "; %s of %s samples match", count_text(profile->matched).text,
		              count_text(profile->samples).text);
}

static void draw(struct buffer *out, struct stacks *stacks, const struct options *opts)
{
	const struct scale scale = scale_of(stacks, opts->unit);
	AUTO(buffer_free) struct buffer subtitle = {0};
	if (scale.whole > 0)
		add_subtitle(&subtitle, &stacks->profile, &scale);
	else
		message_warn("there is nothing to draw: no stack has any weight");
	AUTO(flame_tree_free)
	struct flame_tree tree = flame_tree_build(&stacks->paths, FLAME_GRAPH_LIMITS);
	const struct flame_graph graph = {
		.title = str_from(opts->title),
		.subtitle = buffer_str(&subtitle),
		.describe = describe,
		.context = &scale,
	};
	flame_graph_write(out, &graph, &tree);
}

static bool convert(const struct options *opts, struct error *err)
{
	AUTO(stacks_free) struct stacks stacks = {0};
	AUTO(output_free)
	struct output *out =
		output_open_document(opts->common.input.output_path, OUTPUT_PUBLIC, err);
	if (!out || !load(&stacks, opts, err))
		return false;
	// Folded stacks may be a heap's, with its keys.
	if (stacks.profile.samples == 0)
		output_file_make_private(out->file);
	draw(&out->pending, &stacks, opts);
	return output_close(out, err);
}

int main(int argc, char **argv)
{
	cli_init(&program);
	struct options opts = parse_options(argc, argv);
	struct error err = {0};
	const bool is_done = convert(&opts, &err);
	profile_options_free(&opts.common);
	return is_done ? EXIT_SUCCESS : cli_fail(&err);
}
