#include "formats/rbt_relay.h"

#include "formats/rbt/rbt_writer.h"
#include "formats/trace_pump.h"

struct relay {
	const char *output_path;
	rbt_relay_edit *edit;
	void *context;
	struct output *out;
	struct rbt_writer *writer;
	bool write_failed;
};

static bool open_output(void *context, struct trace_input *input, struct error *err)
{
	struct relay *relay = context;
	relay->out = output_open(relay->output_path, err);
	if (relay->out)
		relay->writer = rbt_writer_new(relay->out);
	trace_input_set_output(input, relay->out);
	return relay->out;
}

static bool add(void *context, const struct sample *sample, struct error *err)
{
	struct relay *relay = context;
	// A write that failed during a wait has become the input's fault.
	if (relay->write_failed)
		return true;
	for (struct sample rest = *sample; rest.count > 0 && !relay->write_failed;) {
		const struct sample *edited = &rest;
		if (relay->edit && !relay->edit(relay->context, &edited, err)) {
			output_note_failure(relay->out);
			return false;
		}
		if (!edited)
			break;
		relay->write_failed = !rbt_writer_add(relay->writer, edited, err);
		rest.count -= edited->count;
	}
	return !relay->write_failed;
}

// No timer runs for a regular file, so the same file always gives the same bytes.
static bool before_wait(void *context, const struct input *input, int64_t *wake_ns,
                        struct error *err)
{
	struct relay *relay = context;
	relay->write_failed = !input->is_file && !rbt_writer_keep_up(relay->writer, wake_ns, err);
	return !relay->write_failed;
}

static bool finish(void *context, struct error *err)
{
	struct relay *relay = context;
	const bool ok = relay->write_failed || rbt_writer_finish(relay->writer, err);
	rbt_writer_free(relay->writer);
	output_free(relay->out);
	return ok;
}

int rbt_relay(const struct trace_input_options *options, rbt_relay_edit *edit, void *context)
{
	static const struct trace_sink sink = {open_output, add, before_wait, finish};
	struct relay relay = {
		.output_path = options->output_path, .edit = edit, .context = context};
	return trace_pump(options, &sink, &relay);
}
