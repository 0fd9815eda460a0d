#include "cmd/rbt-decode/request_list.h"

#include "formats/trace_pump.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/base/message.h"
#include "libcommon/trace/report/requests.h"

struct lister {
	struct output *out;
	struct request_log *log;
	bool has_other_clock; // some request has samples that are not of the wall clock
	bool has_listed;
	bool write_failed;
};

static void add_number(struct json_writer *json, const struct record *end,
                       enum record_number number)
{
	jsonw_key(json, record_number_name(number));
	if (end && record_has(end, number))
		jsonw_uint(json, NULL, end->numbers[number]);
	else
		jsonw_null(json, NULL);
}

static struct str timing_of(const struct finished_request *request)
{
	return request->source == DURATION_RECORDED ? STR("recorded")
	       : request->source == DURATION_CUT    ? STR("at_least")
	                                            : STR("sampled");
}

static void list_request(void *context, const struct finished_request *request)
{
	struct lister *lister = context;
	// Sampling CPU time finds the requests that compute, which says nothing of the others.
	if (request->source == DURATION_NONE || (lister->has_other_clock && !request->is_exact))
		return;
	AUTO(buffer_free) struct buffer id = {0};
	served_request_add_id(&request->served, &id);
	struct json_writer json = {.out = &lister->out->pending};
	jsonw_open_object(&json, NULL);
	jsonw_string(&json, "request", buffer_str(&id));
	jsonw_string_or_null(&json, "host", request->host);
	jsonw_string_or_null(&json, "route", request->served.route);
	jsonw_int(&json, "start_us", request->served.start_us);
	jsonw_uint(&json, "duration_us", request->duration_us);
	jsonw_string(&json, "timing", timing_of(request));
	jsonw_fixed(&json, "weight", request->source == DURATION_CUT ? 1 : request->weight, 2);
	jsonw_bool(&json, "exact", request->is_exact);
	add_number(&json, request->end, RECORD_STATUS);
	add_number(&json, request->end, RECORD_CPU_US);
	add_number(&json, request->end, RECORD_PEAK_BYTES);
	jsonw_close_object(&json);
	buffer_add_char(json.out, '\n');
	lister->has_listed = true;
}

static bool start(void *context, struct output *out, struct error *err)
{
	(void)err;
	struct lister *lister = context;
	lister->out = out;
	out->record_end = STR("\n");
	lister->log = request_log_new(
		&(struct request_log_options){.finished = list_request, .context = lister});
	return true;
}

static bool add_sample(void *context, const struct sample *sample, struct error *err)
{
	struct lister *lister = context;
	if (!sample->record && sample->unit != UNIT_WALL_US) {
		lister->has_other_clock |= sample->is_served;
		return true;
	}
	if (!request_log_add(lister->log, sample, err))
		return false;
	lister->write_failed = !output_flush_if_full(lister->out, err);
	return !lister->write_failed;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the sink's signature
static bool before_read(void *context, const struct input *input, int64_t *wake_ns,
                        struct error *err)
{
	(void)wake_ns;
	struct lister *lister = context;
	if (input->bytes_read == 0)
		request_log_next_input(lister->log);
	lister->write_failed = !input->is_file && !output_flush(lister->out, err);
	return !lister->write_failed;
}

static bool finish(void *context, struct error *err)
{
	struct lister *lister = context;
	request_log_finish(lister->log);
	request_log_free(lister->log);
	if (lister->has_other_clock && !lister->has_listed)
		message_warn(
			"no request is listed, because samples of CPU time do not tell how long "
			"one took; record the wall clock, or add --exact");
	return lister->write_failed || output_close(lister->out, err);
}

int request_list_print(struct trace_input_options input)
{
	static const struct trace_sink sink = {
		.open = start, .add = add_sample, .before_wait = before_read, .finish = finish};
	struct lister lister = {0};
	input.with_records = true;
	return trace_pump(&input, &sink, &lister);
}
