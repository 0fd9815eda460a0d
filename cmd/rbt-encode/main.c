// rbt-encode: pack a trace into .rbt, as it arrives.

#include <errno.h>
#include <unistd.h>

#include "cmd/rbt-encode/grace.h"
#include "formats/rbt_writer.h"
#include "formats/trace_input.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/clock.h"

// A sample is written at once unless the last write was this recent. That bounds both its delay
// and the cost, in system calls and in bytes, of a source that hands over each sample by itself.
#define WRITE_INTERVAL_NS (25 * NS_PER_MS)

static const struct cli_program program = {
	.name = "rbt-encode",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-encode [OPTION]... [FILE]...\n"
		"Pack a trace into the compact .rbt format, which can be read while it grows.\n"
		"\n" TRACE_INPUT_HELP "\n"
		"  -o, --output=FILE     write there instead of standard output\n" TRACE_PERIOD_HELP
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  php-stackwalk -p 4121 | rbt-encode > t.rbt\n"
		"  phpspy -H 1000 -p 4121 | rbt-encode --period=1000 -o t.rbt\n"
		"  rbt-encode monday.txt.gz tuesday.rbt > both.rbt\n",
};

struct encoder {
	struct rbt_writer *writer;
	int64_t next_write_ns;
	bool write_failed;
};

static struct trace_input_options parse_options(int argc, char **argv)
{
	enum {
		OPTION_PERIOD = 256,
		OPTION_VERSION,
	};
	static const struct option known[] = {
		{"output", required_argument, NULL, 'o'},
		{"period", required_argument, NULL, OPTION_PERIOD},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, OPTION_VERSION},
		{0},
	};
	struct trace_input_options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":ho:", known)) != -1;) {
		if (option == 'o')
			opts.output_path = optarg;
		else if (option == OPTION_PERIOD)
			opts.period_us = trace_input_parse_period(optarg);
		else if (option == 'h')
			cli_print_help();
		else
			cli_print_version();
	}
	if ((!opts.output_path || strcmp(opts.output_path, "-") == 0) && isatty(STDOUT_FILENO))
		cli_usage_error(".rbt is binary and not for a terminal: add > t.rbt or -o t.rbt");
	trace_input_take_operands(&opts, argc, argv);
	return opts;
}

static bool write_if_due(struct encoder *encoder, struct error *err)
{
	const int64_t now_ns = monotonic_ns();
	if (!rbt_writer_is_behind(encoder->writer) || now_ns < encoder->next_write_ns)
		return true;
	encoder->next_write_ns = now_ns + WRITE_INTERVAL_NS;
	encoder->write_failed = !rbt_writer_flush(encoder->writer, err);
	return !encoder->write_failed;
}

// No timer runs for a regular file, so the same file always gives the same bytes.
static bool wait_for_input(void *context, const struct input *input, struct error *err)
{
	struct encoder *encoder = context;
	while (!grace_is_over()) {
		if (input->is_file)
			return true;
		if (!write_if_due(encoder, err))
			return false;
		const bool is_behind = rbt_writer_is_behind(encoder->writer);
		if (grace_wait_readable(input->fd,
		                        is_behind ? encoder->next_write_ns : GRACE_NO_DEADLINE))
			return true;
	}
	return error_set_code(err, EINTR,
	                      "%s: interrupted before its end; the output has all the "
	                      "samples read so far",
	                      input->name);
}

static bool encode(struct encoder *encoder, struct trace_input *input, struct error *err)
{
	for (const struct sample *sample; (sample = trace_input_next(input));)
		if (!encoder->write_failed && !rbt_writer_add(encoder->writer, sample, err))
			return false;
	// A write that failed during a wait has become the input's fault.
	return (encoder->write_failed || rbt_writer_finish(encoder->writer, err)) &&
	       trace_input_report(input, err);
}

int main(int argc, char **argv)
{
	cli_init(&program);
	struct trace_input_options opts = parse_options(argc, argv);
	struct error err = {0};
	grace_install();

	struct encoder encoder = {0};
	opts.reading = (struct input_options){
		.before_read = wait_for_input,
		.context = &encoder,
		.show_progress = true,
	};
	AUTO(trace_input_free) struct trace_input *input = trace_input_open(&opts, &err);
	AUTO(output_free) struct output *out = input ? output_open(opts.output_path, &err) : NULL;
	if (!out)
		return cli_fail(&err);

	AUTO(rbt_writer_free) struct rbt_writer *writer = rbt_writer_new(out);
	encoder.writer = writer;
	if (encode(&encoder, input, &err))
		return EXIT_SUCCESS;
	const int status = cli_fail(&err);
	if (err.code == EINTR)
		cli_die_of(grace_signal());
	return status;
}
