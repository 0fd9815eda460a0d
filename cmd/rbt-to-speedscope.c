// rbt-to-speedscope: convert a trace to speedscope's JSON.

#include "formats/export/speedscope.h"
#include "formats/profile_input.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "rbt-to-speedscope",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-to-speedscope [OPTION]... [FILE]...\n"
		"Convert a trace to speedscope's JSON: each process's samples, in order.\n"
		"\n" TRACE_INPUT_HELP "\n" PROFILE_OPTIONS_HELP PROFILE_LINES_HELP "\n"
		"What to write:\n"
		"      --aggregate       one profile with each stack once, for a huge trace\n"
		"      --no-gaps         leave out the time between samples\n"
		"      --title=TEXT      the document's name\n" PROFILE_OUTPUT_HELP "\n"
		"Examples:\n"
		"  php-stackwalk -d pt -- php job.php | rbt-to-speedscope > job.json\n"
		"  rbt-to-speedscope --aggregate -o day.json *.rbt && speedscope day.json\n",
};

enum {
	// Users report that tabs crash from about here.
	LARGE_FILE_SIZE = 64 << 20,
};

enum option_id {
	OPTION_AGGREGATE = PROFILE_OPTION_END,
	OPTION_NO_GAPS,
	OPTION_TITLE,
};

static const struct option known_options[] = {
	PROFILE_OPTIONS,
	PROFILE_LINES_OPTION,
	{"aggregate", no_argument, NULL, OPTION_AGGREGATE},
	{"no-gaps", no_argument, NULL, OPTION_NO_GAPS},
	{"title", required_argument, NULL, OPTION_TITLE},
	{0},
};

struct layout {
	bool aggregates;
	bool has_gaps;
	struct str title;
};

static struct layout parse_options(struct profile_options *opts, int argc, char **argv)
{
	struct layout layout = {.has_gaps = true, .title = STR("PHP")};
	opts->view = (struct profile_view){.no_line = true, .keeps_file = true};
	for (int option; (option = profile_options_next(argc, argv, known_options, "")) != -1;) {
		if (option == OPTION_AGGREGATE)
			layout.aggregates = true;
		else if (option == OPTION_NO_GAPS)
			layout.has_gaps = false;
		else if (option == OPTION_TITLE)
			layout.title = str_from(optarg);
		else
			profile_options_take(opts, option);
	}
	trace_input_take_operands(&opts->input, argc, argv);
	layout.has_gaps &= opts->weight == WEIGHT_TIME;
	return layout;
}

static bool see(void *timeline, const struct sample *sample, struct profile_entry entry,
                struct error *err)
{
	return timeline_add(timeline, sample, entry, err);
}

int main(int argc, char **argv)
{
	cli_init(&program);
	AUTO(profile_options_free) struct profile_options opts = {0};
	const struct layout layout = parse_options(&opts, argc, argv);

	struct error err = {0};
	AUTO(profile_free) struct profile profile = {0};
	AUTO(timeline_free) struct timeline timeline = {.has_gaps = layout.has_gaps};
	const struct profile_observer observer = {see, &timeline};
	AUTO(output_free)
	struct output *out = output_open_document(opts.input.output_path, OUTPUT_PUBLIC, &err);
	if (!out || !profile_load(&profile, &opts, layout.aggregates ? NULL : &observer, &err))
		return cli_fail(&err);
	profile_warn_of_patterns(&profile);
	speedscope_write(&profile, &timeline, layout.title, out);
	if (!output_close(out, &err))
		return cli_fail(&err);
	if (!layout.aggregates && out->taken > LARGE_FILE_SIZE)
		message_warn(
			"the output is %s, which speedscope may fail to load; --aggregate makes "
			"it smaller",
			size_text(out->taken).text);
	return EXIT_SUCCESS;
}
