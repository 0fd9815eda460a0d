// rbt-to-folded: convert a trace to folded stacks.

#include "formats/export/folded_writer.h"
#include "formats/profile_input.h"
#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "rbt-to-folded",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-to-folded [OPTION]... [FILE]...\n"
		"Print a line of ROOT;...;LEAF COUNT for each stack of a trace.\n"
		"\n" TRACE_INPUT_HELP "\n" PROFILE_OPTIONS_HELP PROFILE_LINES_HELP "\n"
		"What to write:\n"
		"      --microseconds    time instead of counts, as when periods differ\n" PROFILE_OUTPUT_HELP
		"\n"
		"Examples:\n"
		"  rbt-to-folded t.rbt | flamegraph.pl > t.svg\n"
		"  rbt-to-folded --lines --match='^PDO' t.rbt\n",
};

enum option_id {
	OPTION_MICROSECONDS = PROFILE_OPTION_END,
};

static const struct option known_options[] = {
	PROFILE_OPTIONS,
	PROFILE_LINES_OPTION,
	{"microseconds", no_argument, NULL, OPTION_MICROSECONDS},
	{0},
};

static enum folded_number choose_number(const struct profile *profile, bool wants_time)
{
	if (wants_time && profile_is_of_calls(profile))
		message_warn("the trace is of calls and has no time, so the numbers are calls");
	if (wants_time || profile->weight_kind == WEIGHT_MEMORY)
		return FOLDED_WEIGHTS;
	if (profile_counts_are_weights(profile))
		return FOLDED_COUNTS;
	message_warn("the samples' periods differ, so the numbers are microseconds, not counts");
	return FOLDED_WEIGHTS;
}

int main(int argc, char **argv)
{
	cli_init(&program);
	AUTO(profile_options_free) struct profile_options opts = {.view = PROFILE_VIEW_FUNCTIONS};
	bool wants_time = false;
	for (int option; (option = profile_options_next(argc, argv, known_options, "")) != -1;)
		wants_time |= !profile_options_take(&opts, option);
	if (wants_time && opts.weight == WEIGHT_MEMORY)
		cli_usage_error("--microseconds and --weight=memory exclude each other");
	trace_input_take_operands(&opts.input, argc, argv);

	struct error err = {0};
	AUTO(profile_free) struct profile profile = {0};
	AUTO(output_free)
	struct output *out = output_open_document(opts.input.output_path, OUTPUT_PUBLIC, &err);
	if (!out || !profile_load(&profile, &opts, NULL, &err))
		return cli_fail(&err);
	profile_warn_of_patterns(&profile);
	folded_write(&profile, choose_number(&profile, wants_time), out);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
