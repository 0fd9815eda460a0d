// rbt-decode: print a trace's samples as phpspy text or as JSON lines.

#include <sys/stat.h>
#include <unistd.h>

#include "formats/text/sample_json.h"
#include "formats/text/text_writer.h"
#include "formats/trace_input.h"
#include "libcommon/cli/cli_repeats.h"
#include "libcommon/io/output.h"

static const struct cli_program program = {
	.name = "rbt-decode",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-decode [OPTION]... [FILE]...\n"
		"Print a trace's samples as phpspy text or as JSON lines.\n"
		"\n" TRACE_INPUT_HELP "\n"
		"      --json            one JSON object for each sample\n"
		"  -o, --output=FILE     write there instead of standard output\n" TRACE_PERIOD_HELP
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  rbt-decode t.rbt | less\n"
		"  rbt-decode --json t.rbt | jq -r '.frames[0].function'\n"
		"  tail -c +1 -f t.rbt | rbt-decode\n",
};

struct options {
	struct trace_input_options input;
	bool json;
};

struct decoder {
	bool json;
	struct output *out;
	struct text_writer writer;
	struct buffer record;
};

static struct options parse_options(int argc, char **argv)
{
	enum {
		OPTION_JSON = 256,
		OPTION_PERIOD,
		OPTION_VERSION,
	};
	static const struct option known[] = {
		{"json", no_argument, NULL, OPTION_JSON},
		{"output", required_argument, NULL, 'o'},
		{"period", required_argument, NULL, OPTION_PERIOD},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, OPTION_VERSION},
		{0},
	};
	struct options opts = {0};
	for (int option; (option = cli_next_option_once(argc, argv, ":ho:", known, "")) != -1;) {
		if (option == OPTION_JSON)
			opts.json = true;
		else if (option == 'o')
			opts.input.output_path = optarg;
		else if (option == OPTION_PERIOD)
			opts.input.period_us = trace_input_parse_period(optarg);
		else if (option == 'h')
			cli_print_help();
		else
			cli_print_version();
	}
	trace_input_take_operands(&opts.input, argc, argv);
	return opts;
}

// Progress would be drawn over the samples, or over a pager.
static bool writes_to_file(const char *path)
{
	struct stat file;
	return (path && strcmp(path, "-") != 0) ||
	       (fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode));
}

static bool flush_before_waiting(void *context, const struct input *input, struct error *err)
{
	const struct decoder *decoder = context;
	return input->is_file || output_flush(decoder->out, err);
}

static bool print_sample(struct decoder *decoder, const struct sample *sample, struct error *err)
{
	struct buffer *record = &decoder->record;
	record->len = 0;
	if (decoder->json) {
		sample_json_add(&(struct json_writer){.out = record}, sample, true);
		buffer_add_char(record, '\n');
	} else {
		text_writer_add(&decoder->writer, sample, record);
	}
	for (uint64_t copy = 0; copy < sample->count; copy++) {
		buffer_add_str(&decoder->out->pending, buffer_str(record));
		if (!output_flush_if_full(decoder->out, err))
			return false;
	}
	return true;
}

static bool decode(struct decoder *decoder, struct trace_input *input, struct error *err)
{
	decoder->out->record_end = decoder->json ? STR("\n") : TEXT_SAMPLE_END;
	trace_input_set_output(input, decoder->out);
	bool ok = true;
	for (const struct sample *sample; ok && (sample = trace_input_next(input));)
		ok = print_sample(decoder, sample, err);
	text_writer_free(&decoder->writer);
	buffer_free(&decoder->record);
	if (!ok)
		return false;
	struct error fault = {0};
	const bool is_read = trace_input_report(input, &fault);
	if (!output_close(decoder->out, err))
		return false;
	*err = fault;
	return is_read;
}

int main(int argc, char **argv)
{
	cli_init(&program);
	struct options opts = parse_options(argc, argv);
	struct error err = {0};

	struct decoder decoder = {.json = opts.json, .writer = {.keep_spaces_in_names = true}};
	opts.input.reading = (struct input_options){
		.before_read = flush_before_waiting,
		.context = &decoder,
	};
	opts.input.shows_progress = writes_to_file(opts.input.output_path);
	AUTO(trace_input_free) struct trace_input *input = trace_input_open(&opts.input, &err);
	if (!input)
		return cli_fail(&err);

	AUTO(output_free) struct output *out = output_open(opts.input.output_path, &err);
	decoder.out = out;
	if (!out || !decode(&decoder, input, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
