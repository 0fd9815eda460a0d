// rbt-decode: print a trace's samples as phpspy text or as JSON lines.

#include <sys/stat.h>
#include <unistd.h>

#include "cmd/rbt-decode/request_list.h"
#include "formats/text/sample_json.h"
#include "formats/text/text_writer.h"
#include "formats/trace_pump.h"
#include "libcommon/options/trace_options.h"

struct decoder {
	struct trace_input_options input;
	bool json;
	bool lists_requests;
	struct output *out;
	bool write_failed;
	struct text_writer writer;
	struct buffer text;
};

#define AT(field) OPTION_FIELD(struct decoder, field)

static const struct option_row options[] = {
	{"json", 0, option_flag, AT(json), .help = "one JSON object for each sample"},
	{"records", 0, option_flag, AT(input.with_records), .needs = "json",
         .help = "and one for each record, such as a request's end"},
	{"requests", 0, option_flag, AT(lists_requests), .excludes = "records",
         .help = "instead, one JSON object for each request or job"},
	{.table = trace_stream_options, .at = AT(input)},
	{0},
};

static const struct program program = {
	.name = "rbt-decode",
	.usage = "Usage: rbt-decode [OPTION]... [FILE]...\n"
		 "Print a trace's samples as phpspy text or as JSON lines.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  rbt-decode t.rbt | less\n"
		    "  rbt-decode --json t.rbt | jq -r '.frames[0].function'\n"
		    "  rbt-decode --requests t.rbt | jq -c 'select(.duration_us > 500000)'\n"
		    "  tail -c +1 -f t.rbt | rbt-decode\n",
	.max_operands = OPERANDS_UNLIMITED,
};

// Progress would be drawn over the samples, or over a pager.
static bool writes_to_file(const char *path)
{
	struct stat file;
	return (path && strcmp(path, "-") != 0) ||
	       (fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode));
}

static bool start(void *context, struct output *out, struct error *err)
{
	(void)err;
	struct decoder *decoder = context;
	decoder->out = out;
	out->record_end = decoder->json ? STR("\n") : TEXT_SAMPLE_END;
	return true;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the sink's signature
static bool flush(void *context, const struct input *input, int64_t *wake_ns, struct error *err)
{
	(void)wake_ns;
	struct decoder *decoder = context;
	decoder->write_failed = !input->is_file && !output_flush(decoder->out, err);
	return !decoder->write_failed;
}

static bool print_sample(void *context, const struct sample *sample, struct error *err)
{
	struct decoder *decoder = context;
	struct buffer *text = &decoder->text;
	text->len = 0;
	if (decoder->json) {
		sample_json_add(&(struct json_writer){.out = text}, sample, true);
		buffer_add_char(text, '\n');
	} else {
		text_writer_add(&decoder->writer, sample, text);
	}
	for (uint64_t copy = 0; copy < MAX(sample->count, 1) && !decoder->write_failed; copy++) {
		buffer_add_str(&decoder->out->pending, buffer_str(text));
		decoder->write_failed = !output_flush_if_full(decoder->out, err);
	}
	return !decoder->write_failed;
}

static bool finish(void *context, struct error *err)
{
	struct decoder *decoder = context;
	text_writer_free(&decoder->writer);
	buffer_free(&decoder->text);
	return decoder->write_failed || output_close(decoder->out, err);
}

int main(int argc, char **argv)
{
	static const struct trace_sink sink = {start, print_sample, flush, finish,
	                                       .dies_at_signal = true};
	struct decoder decoder = {.writer.keep_spaces_in_names = true};
	struct trace_input_options *input = &decoder.input;
	input->paths =
		trace_operands(options_parse(&program, argc, argv, &decoder), &input->path_count);
	if (decoder.lists_requests)
		return request_list_print(*input);
	input->with_records |= !decoder.json;
	input->shows_progress = writes_to_file(input->output_path);
	return trace_pump(input, &sink, &decoder);
}
