// rbt-to-speedscope: convert a trace to speedscope's JSON.

#include "formats/export/speedscope.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"

enum {
	// Users report that tabs crash from about here.
	LARGE_FILE_SIZE = 64 << 20,
};

struct options {
	struct profile_options common;
	bool aggregates;
	const char *title;
	struct timeline timeline;
	uint64_t written; // bytes
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.table = profile_rows},
	{.table = profile_lines_rows},
	{.help = "What to write:"},
	{"aggregate", 0, option_flag, AT(aggregates),
         .help = "one profile with each stack once, for a huge trace"},
	{"no-gaps", .help = "leave out the time between samples"},
	{"title", 0, option_text, AT(title), "TEXT", .help = "the document's name"},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-to-speedscope",
	.usage = "Usage: rbt-to-speedscope [OPTION]... [FILE]...\n"
		 "Convert a trace to speedscope's JSON: each process's samples, in order.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  php-stackwalk -d pt -- php job.php | rbt-to-speedscope > job.json\n"
		    "  rbt-to-speedscope --aggregate -o day.json *.rbt && speedscope day.json\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static bool see(void *context, const struct sample *sample, struct profile_entry entry,
                struct error *err)
{
	return timeline_add(&((struct options *)context)->timeline, sample, entry, err);
}

static void write_speedscope(void *context, const struct profile *profile, struct output *out)
{
	struct options *opts = context;
	speedscope_write(profile, &opts->timeline, str_from(opts->title), out);
	opts->written = out->taken + out->pending.len;
}

int main(int argc, char **argv)
{
	struct options opts = {.common.view = {.no_line = true, .keeps_file = true},
	                       .title = "PHP"};
	profile_options_parse(&program, argc, argv, &opts.common);
	opts.timeline.has_gaps = !option_is_given("no-gaps");
	const struct exporter exporter = {
		OUTPUT_PUBLIC, {opts.aggregates ? NULL : see, &opts}, .write = write_speedscope};
	const int status = profile_export(&opts.common, &exporter);
	if (status == EXIT_SUCCESS && !opts.aggregates && opts.written > LARGE_FILE_SIZE)
		message_warn(
			"the output is %s, which speedscope may fail to load; --aggregate makes it smaller",
			size_text(opts.written).text);
	timeline_free(&opts.timeline);
	return status;
}
