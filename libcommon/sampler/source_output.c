#include "libcommon/sampler/source_output.h"

#include "libcommon/base/clock.h"
#include "libcommon/trace/record.h"

// Who asks for a few samples wants to see just those.
#define BRIEF_LOOK_NS NS_PER_SECOND

enum {
	// Of samples that wait for their place or their route.
	MIN_ORDER_BYTES = 1024 * 1024,
	ORDER_BYTES_PER_TARGET = 64 * 1024,
	MAX_ORDER_BYTES = 16 * 1024 * 1024,
};

static int64_t unix_us(const struct sample_source *source, int64_t monotonic)
{
	return (source->unix_offset_ns + monotonic) / NS_PER_US;
}

static void deliver(struct sample_source *source, struct sample sample,
                    struct tracked_request *request, int64_t time_ns)
{
	sample.is_served = request;
	if (request)
		sample.served = request_tracker_settle(&source->requests, request);
	struct exact *exact = source->options->exact;
	// The probes' record of a request takes the place of ours.
	if (request && exact &&
	    exact_name_request(exact, tracked_request_at(request, time_ns), &sample.served) &&
	    sample.record)
		return;
	if (request && sample.record && sample.has_time)
		sample.time_us = sample.served.start_us +
		                 (int64_t)sample.record->numbers[RECORD_DURATION_US];
	sample_queue_send(source->queue, &sample, source->busy_cpu);
}

static void deliver_first(struct sample_source *source, const struct waiting_sample *first)
{
	deliver(source, sample_order_take(&source->order), first->request, first->time_ns);
	tracked_request_drop(first->request);
}

void source_release(struct sample_source *source, int64_t until_ns)
{
	for (const struct waiting_sample *first;
	     (first = sample_order_first(&source->order)) && first->time_ns <= until_ns &&
	     !(first->request && tracked_request_is_awaited(first->request, until_ns));)
		deliver_first(source, first);
}

static void send_in_order(struct sample_source *source, const struct sample *sample,
                          struct tracked_request *request, int64_t time_ns)
{
	struct sample_order *order = &source->order;
	if (!source->is_unordered && order->bytes == 0 &&
	    !(request && tracked_request_is_awaited(request, time_ns))) {
		deliver(source, *sample, request, time_ns);
		return;
	}
	if (request)
		tracked_request_hold(request);
	sample_order_add(order, sample, time_ns, request);
	const uint64_t room =
		MIN(MIN_ORDER_BYTES + source->counts->processes * ORDER_BYTES_PER_TARGET,
	            MAX_ORDER_BYTES);
	if (order->bytes > room)
		while (order->bytes > room / 2)
			deliver_first(source, sample_order_first(order));
}

static void send_record(struct sample_source *source, struct sample record,
                        struct tracked_request *request, int64_t time_ns)
{
	record.has_time = source->options->with_time;
	record.time_us = record.has_time ? unix_us(source, time_ns) : 0;
	record.generation = source->frames.generation;
	if (source->options->with_records)
		send_in_order(source, &record, request, time_ns);
}

static bool is_brief_look(const struct sample_source *source, int64_t now_ns)
{
	return source->options->sample_limit > 0 && now_ns - source->start_ns < BRIEF_LOOK_NS;
}

static void send_server_record(void *context, struct sample record, int64_t time_ns)
{
	if (!is_brief_look(context, time_ns))
		send_record(context, record, NULL, time_ns);
}

static void send_request_end(void *context, const struct target *target,
                             struct tracked_request *request, int64_t duration_ns, int64_t end_ns)
{
	struct sample_source *source = context;
	if (end_ns >= source->end_ns || source_has_enough(source))
		return;
	struct record record = {.kind = RECORD_REQUEST};
	record_set(&record, RECORD_DURATION_US, (uint64_t)(duration_ns / NS_PER_US));
	struct sample sample = sample_of_record(&record);
	sample.has_pid = source->options->with_pid;
	sample.pid = (uint64_t)target->pid;
	send_record(source, sample, request, end_ns);
}

static void send_exact_record(void *context, const struct sample *record)
{
	struct sample_source *source = context;
	struct sample sample = *record;
	sample.generation = source->frames.generation;
	sample.has_time = source->options->with_time;
	sample_queue_send(source->queue, &sample, source->busy_cpu);
}

void source_output_open(struct sample_source *source)
{
	source->busy_cpu = -1;
	source->requests = (struct request_tracker){
		source->options->period_ns, MIN(source->options->style.max_depth, SAMPLE_MAX_DEPTH),
		&source->unix_offset_ns, send_request_end, .context = source};
	source->servers.sender = (struct record_sender){send_server_record, source};
}

void source_output_add(struct sample_source *source, struct target *target)
{
	if (source->options->with_requests)
		request_tracker_add(&source->requests, target);
}

static void note_server(struct sample_source *source, struct target *target,
                        const struct tracked_request *request, int64_t time_ns)
{
	if (!target->server)
		target->server = server_records_join(&source->servers, target,
		                                     worker_board(target->worker), time_ns);
	if (request && tracked_request_is_in_coroutine(request))
		server_note_coroutines(&source->servers, target->server);
}

void source_output_send(struct sample_source *source, struct target *target,
                        const struct stack_read *read, const struct read_occasion *occasion)
{
	const struct sampler_options *options = source->options;
	const struct annotation_list *notes = read->notes;
	const int64_t time_ns = occasion->woke_ns;
	const struct sample sample = {
		.stack = read->stack,
		.generation = source->frames.generation,
		.count = 1,
		.value = (uint32_t)((options->period_ns + NS_PER_US / 2) / NS_PER_US),
		.unit = options->by_cpu_time ? UNIT_CPU_US : UNIT_WALL_US,
		.has_pid = options->with_pid,
		.pid = (uint64_t)target->pid,
		.has_tid = target->php.is_thread_safe,
		.tid = (uint64_t)target->process->pid,
		.has_time = options->with_time,
		.time_us = options->with_time ? unix_us(source, time_ns) : 0,
		.state = options->with_state ? read->state : STATE_UNKNOWN,
		.has_memory = read->has_memory,
		.memory = read->memory,
		.call = read->sight ? read->sight->call : (struct call){0},
		.request = read->request,
		.annotations = notes ? notes->items : NULL,
		.annotation_count = notes ? notes->count : 0,
	};
	if (sample.stack->depth == 0)
		return;
	source->busy_cpu = occasion->busy_cpu;
	struct tracked_request *request =
		target->worker ? request_tracker_place(&source->requests, target, read, time_ns)
			       : NULL;
	send_in_order(source, &sample, request, time_ns);
	if (target->worker && options->with_records)
		note_server(source, target, request, time_ns);
}

void source_note_idle(struct sample_source *source, const struct target *target)
{
	// By CPU time, a tick at which it waits is idle too.
	if (target->worker && (target->scoreboard || !source->options->by_cpu_time))
		request_tracker_note_idle(&source->requests, target);
}

void source_note_progress(struct sample_source *source, const struct target *target,
                          const struct fpm_progress *progress)
{
	request_tracker_note_progress(&source->requests, target, progress);
}

void source_output_tend(struct sample_source *source, int64_t now_ns)
{
	if (!is_brief_look(source, now_ns))
		server_records_tend(&source->servers, now_ns);
	if (!source->is_unordered)
		source_release(source, now_ns);
	if (source->options->exact)
		exact_drain(source->options->exact, (struct exact_sink){send_exact_record, source});
}

void source_free_target(struct sample_source *source, struct target *target)
{
	if (target->worker)
		request_tracker_remove(&source->requests, target);
	if (target->server)
		server_records_leave(&source->servers, target->server, target, monotonic_ns());
	target_free(target);
}

void source_output_close(struct sample_source *source)
{
	source_release(source, INT64_MAX);
	if (source->options->exact)
		exact_finish(source->options->exact,
		             (struct exact_sink){send_exact_record, source});
	sample_order_free(&source->order);
	request_tracker_free(&source->requests);
	server_records_free(&source->servers);
}
