#include "formats/rbt_relay.h"

#include "formats/rbt/rbt_writer.h"
#include "formats/trace_pump.h"

struct relay {
	rbt_relay_edit *edit;
	void *context;
	struct output *out;
	struct rbt_writer *writer;
	bool write_failed;
};

static bool start(void *context, struct output *out, struct error *err)
{
	(void)err;
	struct relay *relay = context;
	relay->out = out;
	relay->writer = rbt_writer_new(out);
	return true;
}

static bool add(void *context, const struct sample *sample, struct error *err)
{
	struct relay *relay = context;
	struct sample rest = *sample;
	do {
		const struct sample *edited = &rest;
		if (relay->edit && !relay->edit(relay->context, &edited, err)) {
			output_note_failure(relay->out);
			return false;
		}
		if (!edited)
			break;
		relay->write_failed = !rbt_writer_add(relay->writer, edited, err);
		rest.count -= edited->count;
	} while (rest.count > 0 && !relay->write_failed);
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
	return ok;
}

int rbt_relay(const struct trace_input_options *options, rbt_relay_edit *edit, void *context)
{
	static const struct trace_sink sink = {start, add, before_wait, .finish = finish};
	return trace_pump(options, &sink, &(struct relay){.edit = edit, .context = context});
}
