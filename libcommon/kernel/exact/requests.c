#include "libcommon/kernel/exact/requests.h"

#include "libcommon/base/clock.h"
#include "libcommon/target/templates/template_frame.h"

static struct route_query query_of(const struct probed_request *request)
{
	return (struct route_query){buffer_str(&request->method), buffer_str(&request->uri)};
}

static void set_text(struct buffer *buffer, struct str text)
{
	buffer->len = 0;
	buffer_add_str(buffer, text);
}

static int64_t unix_us(const struct probed_requests *requests, int64_t time_ns)
{
	return (requests->context->unix_offset_ns + time_ns) / NS_PER_US;
}

static struct probed_request *add_request(struct probed_requests *requests, int64_t time_ns)
{
	struct probed_request *request = xcalloc(1, sizeof(*request));
	*request = (struct probed_request){
		.served = {.worker = (uint64_t)requests->pid,
	                   .start_us = unix_us(requests, time_ns)},
		.application = requests->application,
		.first_ns = time_ns,
		.last_ns = time_ns,
		.end.kind = RECORD_REQUEST,
	};
	RESERVE(requests->held.items, requests->held.capacity, requests->held.count + 1);
	return requests->held.items[requests->held.count++] = request;
}

static void end_request(struct probed_requests *requests, struct probed_request *request)
{
	if (!request || request->is_over)
		return;
	request->is_over = true;
	if (request == requests->current)
		requests->current = NULL;
	else
		frame_map_remove(&requests->coroutines, request->frame);
}

void probed_requests_begin(struct probed_requests *requests, const struct rule_sight *sight,
                           int64_t time_ns, bool is_late)
{
	end_request(requests, requests->current);
	requests->is_server |= sight->method.len > 0;
	requests->has_missed_beginning = is_late;
	requests->last_event_ns = MAX(requests->last_event_ns, is_late ? 0 : time_ns);
	if (is_late || !requests->is_server)
		return;
	struct probed_request *request = requests->current = add_request(requests, time_ns);
	set_text(&request->method, sight->method);
	set_text(&request->uri, sight->uri);
	route_add_folded(query_of(request), &request->route);
}

void probed_requests_end(struct probed_requests *requests, const struct request_end_event *event,
                         int64_t time_ns)
{
	struct probed_request *request = requests->current;
	requests->last_event_ns = time_ns;
	if (request && !request->frame) {
		struct record *end = &request->end;
		request->last_ns = time_ns;
		request->is_whole = true;
		record_set(end, RECORD_DURATION_US,
		           (uint64_t)((time_ns - request->first_ns) / NS_PER_US));
		if (event->cpu_ns >= 0)
			record_set(end, RECORD_CPU_US,
			           (uint64_t)(MIN(event->cpu_ns, time_ns - request->first_ns) /
			                      NS_PER_US));
		if (event->peak_bytes > 0 && event->peak_bytes <= INT64_MAX)
			record_set(end, RECORD_PEAK_BYTES, event->peak_bytes);
		if (event->status > 0)
			record_set(end, RECORD_STATUS, event->status);
	}
	end_request(requests, request);
	while (requests->coroutines.count > 0)
		end_request(requests,
		            requests->coroutines.items[requests->coroutines.count - 1].item);
}

// Of a run, only the calls after the probes were in are seen. With a known start that can be told;
// otherwise the one that is under way at first is taken to have begun before.
static struct probed_request *add_run(struct probed_requests *requests, struct sampled_request run,
                                      int64_t start_us)
{
	struct probed_request *request = add_request(requests, run.time_ns);
	request->frame = run.frame;
	request->identity = run.identity;
	request->is_whole = !requests->has_missed_beginning ||
	                    (start_us ? start_us >= unix_us(requests, requests->counted_ns)
	                              : requests->first_event_ns < run.time_ns);
	request->served.is_start_estimated = !start_us;
	if (start_us)
		request->served.start_us = start_us;
	return request;
}

static struct probed_request *begin_run(struct probed_requests *requests,
                                        const struct sighted_event *seen,
                                        const struct rule_match *run, uint64_t identity)
{
	const int64_t start_us = route_run_start_us(seen->sight, run);
	struct probed_request *request = frame_map_find(&requests->without_calls, run->frame);
	if (request && request->identity == identity &&
	    (seen->place->is_in_coroutine || request->last_ns > requests->last_event_ns)) {
		frame_map_remove(&requests->without_calls, run->frame);
		request->is_over = false;
	} else {
		request = add_run(requests,
		                  (struct sampled_request){requests->pid, seen->time_ns, run->frame,
		                                           identity},
		                  start_us);
	}
	if (seen->place->is_in_coroutine)
		frame_map_add(&requests->coroutines, run->frame, request);
	else
		requests->current = request;
	return request;
}

// A run that is in no coroutine has ended once it is off the stack, and any other once its frame is
// another's.
static struct probed_request *place_in_run(struct probed_requests *requests,
                                           const struct sighted_event *seen,
                                           const struct rule_match *run)
{
	const uint64_t identity = route_run_identity(seen->sight, run);
	struct probed_request *known = frame_map_find(&requests->coroutines, run->frame);
	if (!known)
		known = requests->current;
	if (known && known->frame == run->frame && known->identity == identity)
		return known;
	end_request(requests, known);
	if (!seen->place->is_in_coroutine)
		end_request(requests, requests->current);
	return begin_run(requests, seen, run, identity);
}

static void learn_route(struct probed_requests *requests, struct probed_request *request,
                        const struct rule_sight *sight, const struct rule_match *run)
{
	struct request_context *context = requests->context;
	if (run && request->method.len == 0) {
		const struct route_query query = route_query_of(sight, run);
		set_text(&request->method, query.method);
		set_text(&request->uri, query.uri);
	}
	context->route.len = 0;
	request->is_final = route_add_of_sight(sight, run, query_of(request), &context->route);
	if (!request->is_final && request->served.is_route_declared)
		return;
	set_text(&request->route, buffer_str(&context->route));
	request->served.is_route_declared = request->is_final;
	if (request->is_final)
		known_routes_learn(&context->known, buffer_str(&request->route), query_of(request),
		                   request->application);
}

struct probed_request *probed_requests_place(struct probed_requests *requests,
                                             const struct sighted_event *seen)
{
	if (!requests->counted_ns)
		requests->counted_ns = seen->time_ns;
	if (!requests->first_event_ns)
		requests->first_event_ns = seen->time_ns;
	const struct rule_match *run =
		requests->is_server ? NULL : route_find_run(seen->sight, false);
	if (!run && !requests->is_server && !seen->place->is_in_coroutine &&
	    !seen->sight->is_incomplete)
		end_request(requests, requests->current);
	struct probed_request *request =
		run ? place_in_run(requests, seen, run) : requests->current;
	requests->last_event_ns = seen->time_ns;
	if (seen->place->application)
		requests->application = seen->place->application;
	if (!request)
		return requests->is_server ? NULL : &requests->outside;
	request->last_ns = seen->time_ns;
	request->application = requests->application;
	if (!request->is_final && seen->sight->match_count > 0)
		learn_route(requests, request, seen->sight, run);
	return request;
}

static struct served_request settle(struct probed_requests *requests,
                                    struct probed_request *request)
{
	const struct str known =
		request->served.is_route_declared || request->method.len == 0
			? STR("")
			: known_routes_find(&requests->context->known, query_of(request),
	                                    request->application);
	if (known.len > 0) {
		set_text(&request->route, known);
		request->served.is_route_declared = true;
	}
	struct served_request served = request->served;
	served.route = buffer_str(&request->route);
	return served;
}

// 0 within it.
static int64_t distance_ns(const struct probed_request *request, int64_t time_ns)
{
	return time_ns < request->first_ns ? request->first_ns - time_ns
	       : request->is_over          ? MAX(time_ns - request->last_ns, 0)
	                                   : 0;
}

// A server takes a moment to get from one request's probes to the next's.
static struct probed_request *find_sampled(const struct probed_requests *requests,
                                           const struct sampled_request *sampled)
{
	const int64_t time_ns = sampled->time_ns;
	struct probed_request *const *items = requests->held.items;
	const size_t begun = SORTED_COUNT(i, requests->held.count, items[i]->first_ns <= time_ns);
	if (requests->is_server) {
		struct probed_request *last = begun > 0 ? items[begun - 1] : NULL;
		struct probed_request *next = begun < requests->held.count ? items[begun] : NULL;
		if (last && next)
			return distance_ns(next, time_ns) < distance_ns(last, time_ns) ? next
			                                                               : last;
		if (last)
			return last->is_whole || distance_ns(last, time_ns) == 0 ? last : NULL;
		return requests->written_ns && time_ns > requests->written_ns ? next : NULL;
	}
	struct probed_request *best = NULL;
	for (size_t i = 0; sampled->frame && i < requests->held.count; i++)
		if (items[i]->frame == sampled->frame && items[i]->identity == sampled->identity &&
		    (!best || distance_ns(items[i], time_ns) < distance_ns(best, time_ns)))
			best = items[i];
	return best;
}

// Its record will say that it made no call, unless it has yet to make its first.
static struct probed_request *add_run_without_calls(struct probed_requests *requests,
                                                    const struct sampled_request *sampled,
                                                    const struct served_request *served)
{
	struct probed_request *request =
		add_run(requests, *sampled, served->is_start_estimated ? 0 : served->start_us);
	request->is_over = true;
	set_text(&request->route, served->route);
	if (frame_map_find(&requests->without_calls, request->frame))
		frame_map_remove(&requests->without_calls, request->frame);
	frame_map_add(&requests->without_calls, request->frame, request);
	return request;
}

static bool is_without_calls(const struct probed_requests *requests,
                             const struct probed_request *request)
{
	return frame_map_find(&requests->without_calls, request->frame) == request;
}

bool probed_requests_name(struct probed_requests *requests, const struct sampled_request *sampled,
                          struct served_request *served)
{
	struct probed_request *request = find_sampled(requests, sampled);
	if (!request && sampled->frame && !requests->is_server &&
	    (requests->first_event_ns || !requests->has_missed_beginning))
		request = add_run_without_calls(requests, sampled, served);
	if (!request)
		return false;
	// A run is held for as long as it is sampled.
	if (request->frame)
		request->last_ns = MAX(request->last_ns, sampled->time_ns);
	// Its samples may have seen it long before its first call.
	if (!request->is_sampled && request->served.is_start_estimated)
		request->served.start_us = MIN(request->served.start_us, served->start_us);
	request->is_sampled = true;
	// A sample at the edge may be of the request before or after.
	if (served->is_route_declared && !request->served.is_route_declared &&
	    (request->frame || distance_ns(request, sampled->time_ns) == 0)) {
		set_text(&request->route, served->route);
		request->served.is_route_declared = true;
	}
	*served = settle(requests, request);
	return true;
}

static void send_record(struct probed_requests *requests, struct probed_request *request,
                        struct sample sample)
{
	const struct request_context *context = requests->context;
	sample.has_pid = context->with_pid;
	sample.pid = (uint64_t)requests->pid;
	sample.has_time = true;
	sample.is_served = request != &requests->outside;
	if (sample.is_served)
		sample.served = settle(requests, request);
	context->sink.take(context->sink.context, &sample);
}

// By now a sample may have shown more of the template that a run is in.
static void write_run(struct probed_requests *requests, struct probed_request *request,
                      struct run run)
{
	struct frame place = {.function = run.function, .file = run.file, .line = run.line};
	AUTO(buffer_free) struct buffer name = {0};
	AUTO(template_release)
	struct template *template = template_frame_recall(requests->context->templates, &place);
	if (template)
		template_frame_rename(
			&place, template_frame_closure_line(&place), template,
			template_was_unedited(template, requests->pid,
		                              requests->context->unix_offset_ns + run.began_ns),
			&name);
	run.function = place.function;
	run.file = place.file;
	run.line = place.line;

	struct record record;
	struct sample sample = run_record(&run, &record);
	sample.time_us = MAX(unix_us(requests, run.began_ns), request->served.start_us);
	// No request's record will say so.
	if (request == &requests->outside && requests->context->has_lost)
		record_set(&record, RECORD_IS_EXACT, 0);
	send_record(requests, request, sample);
}

static void write_runs(struct probed_requests *requests, struct probed_request *request)
{
	// Its id is in the trace from now on.
	request->is_sampled |= request->runs.count > 0;
	for (size_t i = 0; i < request->runs.count; i++)
		write_run(requests, request, *request->runs.items[i]);
	runs_clear(&request->runs);
}

// A part of a request that no sample saw would pass for a whole one.
static void write_request(struct probed_requests *requests, struct probed_request *request)
{
	if (request->is_whole || request->is_sampled)
		write_runs(requests, request);
	if (request->is_whole) {
		struct record *end = &request->end;
		record_set(end, RECORD_IS_EXACT, !requests->has_lost);
		struct sample sample = sample_of_record(end);
		sample.time_us = record_has(end, RECORD_DURATION_US)
		                         ? request->served.start_us +
		                                   (int64_t)end->numbers[RECORD_DURATION_US]
		                         : unix_us(requests, request->last_ns);
		send_record(requests, request, sample);
	}
	if (is_without_calls(requests, request))
		frame_map_remove(&requests->without_calls, request->frame);
	requests->written_ns = request->last_ns;
	runs_free(&request->runs);
	buffer_free(&request->method);
	buffer_free(&request->uri);
	buffer_free(&request->route);
	free(request);
}

void probed_requests_write(struct probed_requests *requests, int64_t until_ns)
{
	size_t count = 0;
	for (size_t i = 0; i < requests->held.count; i++) {
		struct probed_request *request = requests->held.items[i];
		const bool is_quiet = request->open_calls == 0 && request->last_ns < until_ns;
		// Nothing shows the end of a coroutine whose frame is not used again.
		if (is_quiet && request != requests->current)
			end_request(requests, request);
		if (is_quiet && request->is_over) {
			write_request(requests, request);
			continue;
		}
		if (runs_are_due(&request->runs, until_ns))
			write_runs(requests, request);
		requests->held.items[count++] = request;
	}
	requests->held.count = count;
	if (runs_are_due(&requests->outside.runs, until_ns))
		write_runs(requests, &requests->outside);
}

void probed_requests_close(struct probed_requests *requests)
{
	for (size_t i = 0; i < requests->held.count; i++) {
		struct probed_request *request = requests->held.items[i];
		const bool may_be_computing = i + 1 == requests->held.count &&
		                              is_without_calls(requests, request) &&
		                              request->last_ns > requests->last_event_ns;
		if (request->open_calls > 0 || request == requests->current || may_be_computing)
			request->is_whole = false;
		end_request(requests, request);
	}
}

void probed_requests_finish(struct probed_requests *requests)
{
	probed_requests_write(requests, INT64_MAX);
	runs_free(&requests->outside.runs);
	free(requests->held.items);
	free(requests->coroutines.items);
	free(requests->without_calls.items);
}
