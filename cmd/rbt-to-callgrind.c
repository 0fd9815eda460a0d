// rbt-to-callgrind: convert a trace for KCachegrind and callgrind_annotate.

#include "formats/export/callgrind.h"
#include "libcommon/options/profile_options.h"

static const struct option_row options[] = {
	{.table = profile_rows},
	{.help = ""},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-to-callgrind",
	.usage = "Usage: rbt-to-callgrind [OPTION]... [FILE]...\n"
		 "Convert a trace for KCachegrind and callgrind_annotate.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  rbt-to-callgrind -o callgrind.out t.rbt && kcachegrind callgrind.out\n"
		    "  rbt-to-callgrind t.rbt | callgrind_annotate --inclusive=yes /dev/stdin\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static void write_callgrind(void *context, const struct profile *profile, struct output *out)
{
	(void)context;
	callgrind_write(profile, out);
}

int main(int argc, char **argv)
{
	struct profile_options opts = {0};
	profile_options_parse(&program, argc, argv, &opts);
	return profile_export(&opts, &(struct exporter){OUTPUT_PUBLIC, .write = write_callgrind});
}
