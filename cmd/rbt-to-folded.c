// rbt-to-folded: convert a trace to folded stacks.

#include "formats/export/folded_writer.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"

static const struct option_row options[] = {
	{.table = profile_rows},
	{.table = profile_lines_rows},
	{.help = "What to write:"},
	{"microseconds", .help = "time instead of counts, as when periods differ"},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-to-folded",
	.usage = "Usage: rbt-to-folded [OPTION]... [FILE]...\n"
		 "Print a line of ROOT;...;LEAF COUNT for each stack of a trace.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  rbt-to-folded t.rbt | flamegraph.pl > t.svg\n"
		    "  rbt-to-folded --lines --match='^PDO' t.rbt\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static enum folded_number choose_number(const struct profile *profile, bool wants_time)
{
	if (wants_time && (profile->is_of_calls || profile->is_of_bytes))
		message_warn("the trace is of %s and has no time, so the numbers are %s",
		             profile->is_of_calls ? "calls" : "allocations",
		             profile->is_of_calls ? "calls" : "bytes");
	if (wants_time || profile->is_of_bytes)
		return FOLDED_WEIGHTS;
	if (profile_counts_are_weights(profile))
		return FOLDED_COUNTS;
	message_warn("the samples' periods differ, so the numbers are microseconds, not counts");
	return FOLDED_WEIGHTS;
}

static void write_folded(void *context, const struct profile *profile, struct output *out)
{
	(void)context;
	folded_write(profile, choose_number(profile, option_is_given("microseconds")), out);
}

int main(int argc, char **argv)
{
	struct profile_options opts = {.view.no_line = true};
	profile_options_parse(&program, argc, argv, &opts);
	if (option_is_given("microseconds") && opts.weight == WEIGHT_MEMORY)
		cli_usage_error("--microseconds and --weight=memory exclude each other");
	return profile_export(&opts, &(struct exporter){OUTPUT_PUBLIC, .write = write_folded});
}
