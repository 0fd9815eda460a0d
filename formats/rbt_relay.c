#include "formats/rbt_relay.h"

#include "formats/rbt/rbt_writer.h"
#include "formats/trace_pump.h"

struct rbt_relay {
	const struct rbt_relay_editor *editor;
	void *context;
	struct output *out;
	struct rbt_writer *writer;
	bool write_failed;
};

static bool start(void *context, struct output *out, struct error *err)
{
	(void)err;
	struct rbt_relay *relay = context;
	relay->out = out;
	relay->writer = rbt_writer_new(out);
	return true;
}

bool rbt_relay_write(struct rbt_relay *relay, const struct sample *sample, struct error *err)
{
	relay->write_failed = !rbt_writer_add(relay->writer, sample, err);
	return !relay->write_failed;
}

static bool add(void *context, const struct sample *sample, struct error *err)
{
	struct rbt_relay *relay = context;
	if (!relay->editor)
		return rbt_relay_write(relay, sample, err);
	const bool ok = relay->editor->add(relay->context, sample, relay, err);
	if (!ok && !relay->write_failed)
		output_note_failure(relay->out);
	return ok;
}

// No timer runs for a regular file, so the same file always gives the same bytes.
static bool before_wait(void *context, const struct input *input, int64_t *wake_ns,
                        struct error *err)
{
	struct rbt_relay *relay = context;
	relay->write_failed = !input->is_file && !rbt_writer_keep_up(relay->writer, wake_ns, err);
	return !relay->write_failed;
}

static bool finish(void *context, struct error *err)
{
	struct rbt_relay *relay = context;
	const bool ok = relay->write_failed ||
	                ((!relay->editor || relay->editor->finish(relay->context, relay, err)) &&
	                 rbt_writer_finish(relay->writer, err));
	rbt_writer_free(relay->writer);
	return ok;
}

int rbt_relay(const struct trace_input_options *options, const struct rbt_relay_editor *editor,
              void *context)
{
	static const struct trace_sink sink = {start, add, before_wait, .finish = finish};
	return trace_pump(options, &sink,
	                  &(struct rbt_relay){.editor = editor, .context = context});
}
