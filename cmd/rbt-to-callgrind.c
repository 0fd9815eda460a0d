// rbt-to-callgrind: convert a trace for KCachegrind and callgrind_annotate.

#include "formats/export/callgrind.h"
#include "formats/profile_input.h"
#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "rbt-to-callgrind",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-to-callgrind [OPTION]... [FILE]...\n"
		"Convert a trace for KCachegrind and callgrind_annotate.\n"
		"\n" TRACE_INPUT_HELP "\n" PROFILE_OPTIONS_HELP "\n" PROFILE_OUTPUT_HELP "\n"
		"Examples:\n"
		"  rbt-to-callgrind -o callgrind.out t.rbt && kcachegrind callgrind.out\n"
		"  rbt-to-callgrind t.rbt | callgrind_annotate --inclusive=yes /dev/stdin\n",
};

static const struct option known_options[] = {PROFILE_OPTIONS, {0}};

int main(int argc, char **argv)
{
	cli_init(&program);
	AUTO(profile_options_free) struct profile_options opts = {0};
	for (int option; (option = profile_options_next(argc, argv, known_options, "")) != -1;)
		profile_options_take(&opts, option);
	trace_input_take_operands(&opts.input, argc, argv);

	struct error err = {0};
	AUTO(profile_free) struct profile profile = {0};
	AUTO(output_free)
	struct output *out = output_open_document(opts.input.output_path, OUTPUT_PUBLIC, &err);
	if (!out || !profile_load(&profile, &opts, NULL, &err))
		return cli_fail(&err);
	profile_warn_of_patterns(&profile);
	callgrind_write(&profile, out);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
