#include "libcommon/kernel/exact/worker.h"

#include <bpf/bpf.h>

#include "libcommon/kernel/exact/builtins.h"
#include "libcommon/target/rules/call_target.h"

enum {
	MAX_STATEMENT_BYTES = 4 << 20,
	MAX_FAILED_SEARCHES = 100,
};

struct open_call {
	uint64_t frame;
	uint64_t function;
	struct probed_request *request;
	struct run *run; // of this call alone; its end is 0 until it has met an exit
	bool prepares_result;
	bool adds_transfer; // to curl_multi, whose handle has yet to take the shape that is sought
};

struct statement {
	struct str text;
};

static void forget_statements(struct probed_worker *worker)
{
	table_clear(&worker->statements);
	arena_reset(&worker->statement_texts);
}

// A key is an address or a seeded hash, and stays unique when it is spread.
static struct statement *find_statement(const struct probed_worker *worker, uint64_t key)
{
	struct table_probe probe = table_probe(&worker->statements, mix(0, key));
	return table_next(&probe);
}

// A statement whose key is unknown may have the address of an older one.
static void remember_statement(struct probed_worker *worker, uint64_t key, struct str text)
{
	if (!key || worker->statement_texts.bytes > MAX_STATEMENT_BYTES)
		forget_statements(worker);
	struct statement *statement = find_statement(worker, key);
	if (!key || (statement && str_equal(statement->text, text)))
		return;
	if (!statement) {
		statement = arena_alloc(&worker->statement_texts, sizeof(*statement));
		table_add(&worker->statements, mix(0, key), statement);
	}
	statement->text = arena_copy(&worker->statement_texts, text);
}

// One that met no exit has left before it did any work.
static void close_call(struct probed_worker *worker, struct open_call *call, bool is_counted)
{
	if (!call)
		return;
	struct run *run = call->run;
	run->ended_ns = MAX(run->ended_ns, run->began_ns);
	run->total_ns = run->ended_ns - run->began_ns;
	call->request->open_calls--;
	call->request->last_ns = MAX(call->request->last_ns, run->ended_ns);
	if (is_counted)
		runs_add(&call->request->runs, run);
	else
		free(run);
	if (worker->ending == call)
		worker->ending = NULL;
	frame_map_remove(&worker->open_calls, call->frame);
	free(call);
}

static void close_calls(struct probed_worker *worker, bool are_counted)
{
	while (worker->open_calls.count > 0)
		close_call(worker, worker->open_calls.items[worker->open_calls.count - 1].item,
		           are_counted);
}

// A client written in PHP uses several built-ins for one call. Its next call has other variables
// under it, or at least writes again.
static bool is_new_call(struct probed_worker *worker, const struct rule_sight *sight,
                        struct str built_in)
{
	if (!sight->call_identity)
		return !sight->is_call_uncounted;
	const bool writes = sight->call.kind == CALL_CACHE && str_equal(built_in, STR("fwrite"));
	const bool is_new = sight->call_identity != worker->client_call ||
	                    (writes && worker->has_client_written && !worker->is_client_writing);
	worker->client_call = sight->call_identity;
	worker->has_client_written = writes || (!is_new && worker->has_client_written);
	worker->is_client_writing = writes;
	return is_new;
}

static struct run run_at(const struct probed_worker *worker, const struct sighted_event *seen,
                         enum record_kind kind, struct str name)
{
	const struct frame *frame =
		call_place_choose(&worker->context->placer, seen->place, worker->requests.pid);
	return (struct run){.kind = kind,
	                    .name = name,
	                    .file = frame->file,
	                    .function = frame->function,
	                    .line = frame->line,
	                    .began_ns = seen->time_ns};
}

static void begin_call(struct probed_worker *worker, const struct sight_event *event,
                       const struct sighted_event *seen, struct probed_request *request)
{
	const struct rule_sight *sight = seen->sight;
	const bool is_preparing = builtins_is_preparing(seen->place->innermost);
	struct run run = run_at(worker, seen, RECORD_CALLS, sight->call.target);
	run.call_kind = sight->call.kind;
	run.count = is_new_call(worker, sight, seen->place->innermost);
	const struct statement *statement =
		event->statement ? find_statement(worker, event->statement) : NULL;
	if (is_preparing && event->statement)
		remember_statement(worker, event->statement, run.name);
	else if (statement && !event->head.has_lost)
		run.name = statement->text;

	struct open_call *call = xcalloc(1, sizeof(*call));
	*call = (struct open_call){
		event->frame,
		event->function,
		request,
		run_copy(&run),
		is_preparing && !event->statement,
		str_ends_with(seen->place->innermost, STR("curl_multi_add_handle"))};
	request->open_calls++;
	frame_map_add(&worker->open_calls, call->frame, call);
}

static void add_exception(struct probed_worker *worker, const struct sight_event *event,
                          const struct sighted_event *seen, struct probed_request *request)
{
	const struct named_function *class =
		function_table_find(&worker->context->places.functions,
	                            event->head.record.generation, event->class_name);
	struct run run = run_at(worker, seen, RECORD_EXCEPTION, class ? class->name : STR(""));
	run.count = 1;
	run.ended_ns = run.began_ns;
	runs_add(&request->runs, run_copy(&run));
}

static void take_sight(struct probed_worker *worker, const struct sight_event *event, size_t size,
                       int64_t time_ns)
{
	static const struct stack_place nowhere = {.innermost = {"", 0},
	                                           .frame = {.function = {"", 0}, .file = {"", 0}}};
	struct worker_context *context = worker->context;
	const struct stack_place *place =
		stack_places_find(&context->places, event->head.record.generation, event->stack);
	place = place ? place : &nowhere;
	context->builder.innermost_function = place->innermost;
	const struct str found = {event->found, size - offsetof(struct sight_event, found)};
	const struct sighted_event seen = {
		sight_build(&context->builder, context->rules, found, NULL, 0), place, time_ns};
	if (event->head.kind == EVENT_REQUEST_BEGIN) {
		close_calls(worker, false);
		worker->requests.is_server |= event->is_in_server;
		probed_requests_begin(&worker->requests, seen.sight, time_ns, event->is_late);
		return;
	}
	if (event->head.kind == EVENT_CALL_BEGIN)
		close_call(worker, frame_map_find(&worker->open_calls, event->frame), true);
	struct probed_request *request = probed_requests_place(&worker->requests, &seen);
	if (request && event->head.kind == EVENT_EXCEPTION)
		add_exception(worker, event, &seen, request);
	else if (request && event->head.kind == EVENT_CALL_BEGIN &&
	         seen.sight->call.kind != CALL_NONE)
		begin_call(worker, event, &seen, request);
}

static void set_offset(const struct probed_worker *worker, uint8_t slot, uint16_t offset)
{
	const struct thread_key key = {.attachment_id = worker->attachment_id};
	struct process_facts facts;
	if (bpf_map_lookup_elem(worker->context->facts_fd, &key, &facts) != 0 ||
	    facts.places.offsets[slot] != RULE_OFFSET_SOUGHT)
		return;
	facts.places.offsets[slot] = offset;
	bpf_map_update_elem(worker->context->facts_fd, &key, &facts, BPF_EXIST);
}

// Until the program is told where a library keeps its text, calls are named from here.
static void name_by_search(struct probed_worker *worker, struct open_call *call)
{
	struct str text = {0};
	const uint16_t offset = searched_struct_search(&worker->searched, &text);
	worker->failed_searches += offset == RULE_OFFSET_UNKNOWN && !(call && call->adds_transfer);
	if (offset != RULE_OFFSET_UNKNOWN || worker->failed_searches >= MAX_FAILED_SEARCHES)
		set_offset(worker, worker->searched.slot % RULE_MAX_OFFSETS, offset);
	if (!call || text.len == 0 || call->run->name.len > 0)
		return;
	struct buffer *folded = &worker->context->text;
	struct call_folding folding = {call->run->call_kind, SQL_SQLITE, text.len == MAX_TEXT - 1,
	                               false};
	folded->len = 0;
	call_target_fold(&folding, text, folded);
	struct run named = *call->run;
	named.name = buffer_str(folded);
	struct run *copy = run_copy(&named);
	free(call->run);
	call->run = copy;
}

static void end_call(struct probed_worker *worker, const struct call_end_event *event,
                     int64_t time_ns)
{
	struct open_call *call = frame_map_find(&worker->open_calls, event->frame);
	if (worker->searched.members.len > 0)
		name_by_search(worker, call);
	worker->searched.members.len = 0;
	// The same exit may serve a built-in that is no call, in the frame that another has left.
	if (!call || call->function != event->function)
		return;
	if (call != worker->ending)
		close_call(worker, worker->ending, true);
	if (call->prepares_result)
		remember_statement(worker, event->result, call->run->name);
	call->prepares_result = false;
	call->run->ended_ns = time_ns;
	worker->ending = call;
}

void probed_worker_take(struct probed_worker *worker, const struct event_head *event, size_t size)
{
	const int64_t time_ns = (int64_t)event->record.time_ns + worker->context->clock_offset_ns;
	worker->requests.has_lost |= event->has_lost;
	if (event->kind == EVENT_MEMBER) {
		searched_struct_add(&worker->searched, (const void *)event);
	} else if (event->kind == EVENT_CALL_END) {
		end_call(worker, (const void *)event, time_ns);
	} else if (event->kind == EVENT_REQUEST_END) {
		close_calls(worker, true);
		probed_requests_end(&worker->requests, (const void *)event, time_ns);
	} else {
		close_call(worker, worker->ending, true);
		take_sight(worker, (const void *)event, size, time_ns);
	}
}

void probed_worker_close(struct probed_worker *worker, int64_t now_ns)
{
	close_call(worker, worker->ending, true);
	probed_requests_close(&worker->requests);
	close_calls(worker, false);
	worker->closed_ns = now_ns;
}

void probed_worker_finish(struct probed_worker *worker)
{
	probed_requests_finish(&worker->requests);
	free(worker->open_calls.items);
	table_free(&worker->statements);
	arena_free(&worker->statement_texts);
	buffer_free(&worker->searched.members);
	free(worker);
}
