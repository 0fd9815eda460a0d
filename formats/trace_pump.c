#include "formats/trace_pump.h"

#include <errno.h>

#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"

struct pump {
	const struct trace_sink *sink;
	void *context;
	bool failed_waiting;
};

static bool wait_for_input(void *context, const struct input *input, struct error *err)
{
	struct pump *pump = context;
	while (!shutdown_input_is_over()) {
		int64_t wake_ns = SHUTDOWN_NO_DEADLINE;
		pump->failed_waiting =
			!pump->sink->before_wait(pump->context, input, &wake_ns, err);
		if (pump->failed_waiting)
			return false;
		if (input->is_file || shutdown_wait_readable(input->fd, wake_ns))
			return true;
	}
	return error_set_code(err, EINTR, "%s: interrupted before its end", input->name);
}

static bool add_all(const struct pump *pump, struct trace_input *input, struct error *err)
{
	for (const struct sample *sample; (sample = trace_input_next(input));)
		if (!pump->failed_waiting && !pump->sink->add(pump->context, sample, err))
			return false;
	return trace_input_report(input, err);
}

int trace_pump(const struct trace_input_options *options, const struct trace_sink *sink,
               void *context)
{
	if (!sink->dies_at_signal)
		shutdown_catch_signals(SHUTDOWN_DRAIN_INPUT);
	struct pump pump = {.sink = sink, .context = context};
	struct trace_input_options pumped = *options;
	pumped.reading = (struct input_options){
		.before_read = wait_for_input,
		.context = &pump,
	};
	struct error err = {0};
	AUTO(trace_input_free) struct trace_input *input = trace_input_open(&pumped, &err);
	AUTO(output_free) struct output *out = NULL;
	if (!input || (!sink->has_own_files && !(out = output_open(options->output_path, &err))) ||
	    !sink->open(context, out, &err))
		return cli_fail(&err);
	trace_input_set_output(input, out);

	const bool is_read = add_all(&pump, input, &err);
	struct error finish_err = {0};
	const bool is_finished = sink->finish(context, &finish_err);
	if (!is_read)
		cli_fail(&err);
	if (!is_finished)
		cli_fail(&finish_err);
	if (!is_read && err.code == EINTR)
		cli_die_of(shutdown_signal());
	return is_read && is_finished ? EXIT_SUCCESS : EXIT_FAILURE;
}
