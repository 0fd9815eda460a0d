#include "libcommon/sampler/request_tracker.h"

#include "libcommon/base/clock.h"
#include "libcommon/target/php_setup.h"

// With the delays of the kernel's source and of the output, a sample is then under a second old.
#define MAX_WAIT_NS (600 * NS_PER_MS)
// Some versions of FPM take a request as begun when its connection is kept open for it.
#define MAX_START_GAP_NS (20 * NS_PER_MS)

enum {
	MAX_OPEN_RUNS = 256,
	MAX_BOARD_SEARCHES = 3,
};

enum sample_phase {
	IN_STARTUP,
	IN_SCRIPT,
	IN_SHUTDOWN,
	IN_OTHER_CODE, // a shutdown function, a coroutine, or a stack that -n has cut
};

struct tracked_request {
	struct served_request served; // without its route
	struct buffer route;
	struct buffer method;
	struct buffer uri;
	uint64_t application;
	int64_t first_seen_ns;
	int64_t last_seen_ns; // at work or waiting, rather than queued
	uint32_t holders;
	bool is_final; // its own framework has declared the route
	bool is_settled;

	// Of a server's request.
	uint64_t stamp;
	enum sample_phase phase;
	bool is_over;
	int64_t accepted_ns; // by FPM's scoreboard, or 0
	int64_t start_ns;
	uint64_t number;
	int64_t earlier_duration_ns; // that the scoreboard had while its script ran, or -1

	// Of a run of a function.
	remote_addr frame;
	uint64_t identity;
	uint64_t label; // see label_of()
	bool is_in_coroutine;
};

struct worker_requests {
	struct tracked_request *current; // the server's, or NULL
	struct {
		struct tracked_request **items; // the one that was seen last is last
		size_t count;
		size_t capacity;
	} runs;
	// The script that gets its requests from a built-in function, and has none outside it.
	uint64_t worker_script;
	uint64_t application; // as last seen

	remote_addr board;
	uint32_t searches_left;
	bool is_told; // of its progress
	bool has_entry;
	struct scoreboard_entry entry;
};

// One sample.
struct sighted {
	const struct target *target;
	const struct rule_sight *sight;
	const struct stack *stack;
	enum sample_phase phase;
	bool is_cut; // its stack may lack outer frames
	int64_t time_ns;
};

void tracked_request_hold(struct tracked_request *request)
{
	request->holders++;
}

void tracked_request_drop(struct tracked_request *request)
{
	if (!request || --request->holders > 0)
		return;
	buffer_free(&request->route);
	buffer_free(&request->method);
	buffer_free(&request->uri);
	free(request);
}

bool tracked_request_is_awaited(const struct tracked_request *request, int64_t now_ns)
{
	return !request->is_final && !request->is_settled &&
	       now_ns - request->first_seen_ns < MAX_WAIT_NS;
}

bool tracked_request_is_in_coroutine(const struct tracked_request *request)
{
	return request->is_in_coroutine;
}

struct sampled_request tracked_request_at(const struct tracked_request *request, int64_t time_ns)
{
	return (struct sampled_request){(pid_t)request->served.worker, time_ns, request->frame,
	                                request->identity};
}

static int64_t unix_us(const struct request_tracker *tracker, int64_t time_ns)
{
	return (*tracker->unix_offset_ns + time_ns) / NS_PER_US;
}

static struct route_query query_of(const struct tracked_request *request)
{
	return (struct route_query){buffer_str(&request->method), buffer_str(&request->uri)};
}

static struct tracked_request *new_request(const struct request_tracker *tracker,
                                           const struct sighted *seen)
{
	struct tracked_request *request = xcalloc(1, sizeof(*request));
	*request = (struct tracked_request){
		.served = {(uint64_t)seen->target->process->pid, unix_us(tracker, seen->time_ns),
	                   .is_start_estimated = true},
		.first_seen_ns = seen->time_ns,
		.holders = 1,
	};
	return request;
}

static void set_start(struct tracked_request *request, int64_t start_us)
{
	request->served.start_us = start_us;
	request->served.is_start_estimated = false;
}

// A new worker takes its place on the board a moment after it is born.
static void seek_board(struct request_tracker *tracker, struct target *target)
{
	struct worker_requests *worker = target->worker;
	if (worker->searches_left == 0)
		return;
	target->scoreboard = scoreboard_find(target->space, target->process, &tracker->last_board);
	worker->board = target->scoreboard ? tracker->last_board.start : 0;
	worker->searches_left = target->scoreboard ? 0 : worker->searches_left - 1;
}

void request_tracker_add(struct request_tracker *tracker, struct target *target)
{
	target->worker = xcalloc(1, sizeof(*target->worker));
	char sapi[16];
	if (str_equal(php_setup_read_sapi(&target->php, sapi, sizeof(sapi)), STR("fpm-fcgi")))
		target->worker->searches_left = MAX_BOARD_SEARCHES;
	seek_board(tracker, target);
}

remote_addr worker_board(const struct worker_requests *worker)
{
	return worker->board;
}

// The duration of the request's script if the entry still has it, or else -1.
static int64_t find_duration(const struct worker_requests *worker,
                             const struct tracked_request *request,
                             const struct scoreboard_entry *entry)
{
	if (entry->accepted_ns == request->accepted_ns)
		return entry->stage == FPM_ACCEPTING ? entry->duration_ns : -1;
	if (entry->request - request->number > 1)
		return -1;
	if (entry->stage > FPM_ACCEPTING && entry->stage <= FPM_EXECUTING)
		return entry->duration_ns;
	const struct scoreboard_entry *last = &worker->entry;
	if (last->accepted_ns == request->accepted_ns && request->earlier_duration_ns >= 0 &&
	    last->duration_ns != request->earlier_duration_ns)
		return last->duration_ns;
	// It has not slept between the two.
	return worker->is_told ? entry->accepted_ns - request->accepted_ns : -1;
}

// FPM's duration ends with the script. A shutdown that took long enough to be seen is added.
static void end_if_over(struct request_tracker *tracker, const struct target *target,
                        const struct scoreboard_entry *entry)
{
	struct tracked_request *request = target->worker->current;
	if (!request || !request->accepted_ns || request->is_over)
		return;
	const bool is_same = entry->accepted_ns == request->accepted_ns;
	const int64_t duration_ns = find_duration(target->worker, request, entry);
	request->is_over = !is_same || duration_ns >= 0;
	int64_t end_ns = request->accepted_ns + duration_ns;
	if (duration_ns < 0 || end_ns < request->start_ns)
		return;
	if (request->last_seen_ns > end_ns + tracker->period_ns)
		end_ns = is_same ? entry->since_ns : request->last_seen_ns;
	tracker->end(tracker->context, target, request, end_ns - request->start_ns, end_ns);
}

static void note_entry(struct request_tracker *tracker, const struct target *target,
                       const struct scoreboard_entry *entry)
{
	struct worker_requests *worker = target->worker;
	if (entry->is_our_clock)
		end_if_over(tracker, target, entry);
	worker->entry = *entry;
	worker->has_entry = entry->is_our_clock;
}

static void read_board(struct request_tracker *tracker, const struct target *target)
{
	struct scoreboard_entry entry;
	if (target->scoreboard && scoreboard_read(target->space, target->scoreboard, &entry))
		note_entry(tracker, target, &entry);
	else
		target->worker->has_entry = false;
}

void request_tracker_note_progress(struct request_tracker *tracker, const struct target *target,
                                   const struct fpm_progress *progress)
{
	struct scoreboard_entry entry;
	if (!scoreboard_decode(progress, &entry))
		return;
	note_entry(tracker, target, &entry);
	target->worker->is_told = true;
}

void request_tracker_note_idle(struct request_tracker *tracker, const struct target *target)
{
	struct tracked_request *request = target->worker->current;
	if (!request || request->is_over)
		return;
	if (!request->accepted_ns)
		request->is_over = true;
	else if (!target->worker->is_told)
		read_board(tracker, target);
}

// Without a scoreboard. PHP notes its stamp when something first asks for it, if ever, and clears
// it as the request ends.
static bool goes_on(const struct tracked_request *request, const struct sighted *seen)
{
	const struct rule_sight *sight = seen->sight;
	if (sight->request && request->stamp)
		return sight->request == request->stamp;
	if (sight->request && request_start_us(sight->request) <= request->served.start_us)
		return true;
	const bool is_same_uri = sight->method.len == 0 || request->method.len == 0 ||
	                         str_equal(sight->uri, buffer_str(&request->uri));
	return !request->is_over && is_same_uri && seen->phase >= request->phase &&
	       (!request->stamp || seen->phase == IN_SHUTDOWN);
}

static void begin_by_entry(const struct request_tracker *tracker, struct tracked_request *request,
                           const struct scoreboard_entry *entry, const struct sighted *seen)
{
	request->accepted_ns = request->start_ns = entry->accepted_ns;
	request->number = entry->request;
	request->earlier_duration_ns = entry->stage <= FPM_EXECUTING ? entry->duration_ns : -1;
	// A startup that long would have been sampled.
	if (entry->stage == FPM_EXECUTING && entry->since_ns <= seen->time_ns &&
	    entry->since_ns - entry->accepted_ns > MAX(MAX_START_GAP_NS, 3 * tracker->period_ns))
		request->start_ns = entry->since_ns;
	set_start(request, unix_us(tracker, request->start_ns));
}

// The scoreboard may have been read a little after the stack, and the stack after the tick.
static bool is_of_entry(const struct request_tracker *tracker, const struct scoreboard_entry *entry,
                        const struct sighted *seen)
{
	const uint64_t stamp = seen->sight->request;
	const struct worker_requests *worker = seen->target->worker;
	if (worker->is_told || entry->accepted_ns <= seen->time_ns)
		return true;
	if (stamp)
		return request_start_us(stamp) >= unix_us(tracker, entry->accepted_ns);
	return seen->phase != IN_SHUTDOWN &&
	       entry->accepted_ns - seen->time_ns < tracker->period_ns;
}

static struct tracked_request *place_in_server(struct request_tracker *tracker,
                                               const struct sighted *seen)
{
	struct worker_requests *worker = seen->target->worker;
	struct tracked_request *request = worker->current;
	const uint64_t stamp = seen->sight->request;
	if (request && stamp && stamp == request->stamp)
		return request;
	if (!worker->is_told)
		read_board(tracker, seen->target);
	const bool has_entry = worker->has_entry && is_of_entry(tracker, &worker->entry, seen);
	const bool is_same =
		request && (has_entry ? request->accepted_ns == worker->entry.accepted_ns
	                              : goes_on(request, seen));
	if (!is_same) {
		// A plain script has no method, but neither has a server's at its very start or
		// end.
		if (!has_entry && seen->sight->method.len == 0 &&
		    (!request || (seen->phase != IN_STARTUP && seen->phase != IN_SHUTDOWN)))
			return NULL;
		tracked_request_drop(request);
		request = worker->current = new_request(tracker, seen);
		if (has_entry)
			begin_by_entry(tracker, request, &worker->entry, seen);
	}
	if (seen->phase != IN_OTHER_CODE)
		request->phase = seen->phase;
	request->stamp = stamp ? stamp : request->stamp;
	const int64_t stamp_us = request_start_us(stamp);
	if (stamp_us && request->served.is_start_estimated && !request->is_settled &&
	    stamp_us <= request->served.start_us + tracker->period_ns / NS_PER_US / 10)
		set_start(request, stamp_us);
	return request;
}

static bool is_in_coroutine(const struct sighted *seen, const struct rule_match *run)
{
	const struct stack *stack = seen->stack;
	for (uint32_t i = MIN(run->place, stack->depth); i < stack->depth; i++)
		if (str_starts_with(stack->frames[i]->function, STR("Fiber::")))
			return true;
	// Each of Swoole's has a stack of its own, with no script under it.
	return seen->phase == IN_OTHER_CODE && !seen->is_cut;
}

// A run that was in no coroutine has ended once it is off the stack, and any other once its frame
// is another's.
static struct tracked_request *find_run(struct worker_requests *worker, remote_addr frame,
                                        uint64_t identity)
{
	struct tracked_request *found = NULL;
	size_t count = 0;
	for (size_t i = 0; i < worker->runs.count; i++) {
		struct tracked_request *run = worker->runs.items[i];
		if (run->frame == frame && run->identity == identity)
			found = run;
		else if (run->is_in_coroutine && run->frame != frame &&
		         worker->runs.count - i < MAX_OPEN_RUNS)
			worker->runs.items[count++] = run;
		else
			tracked_request_drop(run);
	}
	worker->runs.count = count;
	return found;
}

// A hash of what the run's own row calls it, or 0.
static uint64_t label_of(const struct rule_match *run)
{
	const struct str name = run->values[FIELD_NAME], uri = run->values[FIELD_URI];
	return name.len + uri.len > 0
	               ? hash_bytes(name.data, name.len, hash_bytes(uri.data, uri.len, 0)) | 1
	               : 0;
}

static struct tracked_request *place_in_run(struct request_tracker *tracker,
                                            const struct sighted *seen,
                                            const struct rule_match *run)
{
	struct worker_requests *worker = seen->target->worker;
	const int64_t start_us = route_run_start_us(seen->sight, run);
	const uint64_t identity = route_run_identity(seen->sight, run);
	struct tracked_request *request = find_run(worker, run->frame, identity);
	// Fibers, which have no callers, take each other's frames.
	const uint64_t label = label_of(run);
	if (request && label && request->label && label != request->label) {
		tracked_request_drop(request);
		request = NULL;
	}
	if (!request) {
		request = new_request(tracker, seen);
		request->frame = run->frame;
		request->identity = identity;
		request->is_in_coroutine = is_in_coroutine(seen, run);
		if (start_us)
			set_start(request, start_us);
	}
	request->label = label ? label : request->label;
	APPEND(&worker->runs, request);
	return request;
}

static bool has_route_match(const struct rule_sight *sight)
{
	for (size_t i = 0; i < sight->match_count; i++)
		if (sight->matches[i].rule->kind == RULE_ROUTE)
			return true;
	return false;
}

static void name_request(struct request_tracker *tracker, struct tracked_request *request,
                         const struct sighted *seen, const struct rule_match *run)
{
	const struct rule_sight *sight = seen->sight;
	if (seen->phase == IN_SCRIPT || run)
		request->application = seen->target->worker->application;
	// Except under FastCGI, the URI that the client sent is known only once PHP has $_SERVER.
	const struct route_query query = route_query_of(sight, run);
	const bool is_news =
		query.method.len > 0 &&
		(request->method.len == 0 || (!run && seen->phase == IN_SCRIPT &&
	                                      !str_equal(query.uri, buffer_str(&request->uri))));
	if (is_news) {
		request->method.len = request->uri.len = 0;
		buffer_add_str(&request->method, query.method);
		buffer_add_str(&request->uri, query.uri);
	}
	if (!is_news && request->route.len > 0 && !run && !has_route_match(sight))
		return;
	tracker->route.len = 0;
	request->is_final = route_add_of_sight(sight, run, query_of(request), &tracker->route);
	if (!request->is_final && request->route.len > 0 && (request->is_settled || !is_news))
		return;
	request->route.len = 0;
	buffer_add_str(&request->route, buffer_str(&tracker->route));
	request->served.is_route_declared = request->is_final;
	if (request->is_final)
		known_routes_learn(&tracker->known, buffer_str(&request->route), query_of(request),
		                   request->application);
}

static enum sample_phase phase_of_base(const struct frame *base)
{
	return str_equal(base->function, STR("<main>"))       ? IN_SCRIPT
	       : str_equal(base->function, STR("<startup>"))  ? IN_STARTUP
	       : str_equal(base->function, STR("<shutdown>")) ? IN_SHUTDOWN
	                                                      : IN_OTHER_CODE;
}

static const struct frame *outermost_php_frame(const struct stack *stack)
{
	for (uint32_t i = stack->depth; i-- > 0;)
		if (stack->frames[i]->kind == FRAME_PHP)
			return stack->frames[i];
	return NULL;
}

struct tracked_request *request_tracker_place(struct request_tracker *tracker,
                                              struct target *target, const struct stack_read *read,
                                              int64_t time_ns)
{
	static const struct rule_sight nothing;
	struct worker_requests *worker = target->worker;
	const struct frame *base = outermost_php_frame(read->stack);
	if (!base)
		return NULL;
	const struct sighted seen = {target,
	                             read->sight ? read->sight : &nothing,
	                             read->stack,
	                             phase_of_base(base),
	                             read->stack->depth >= tracker->max_depth,
	                             time_ns};
	if (seen.phase == IN_SCRIPT)
		worker->application = route_application(base->file);
	seek_board(tracker, target);

	const struct rule_match *run = route_find_run(seen.sight, target->scoreboard);
	if (run && !run->is_user_function)
		worker->worker_script = worker->application;
	if (run && route_run_is_awaiting(run))
		run = NULL;
	// A frame may be missing only because the stack was not read whole.
	if (!run && !read->is_trimmed && !seen.sight->is_incomplete)
		find_run(worker, 0, 0);
	const bool is_between =
		worker->worker_script && worker->worker_script == worker->application;
	struct tracked_request *request = run          ? place_in_run(tracker, &seen, run)
	                                  : is_between ? NULL
	                                               : place_in_server(tracker, &seen);
	if (!request)
		return NULL;
	if (read->state != STATE_QUEUED)
		request->last_seen_ns = time_ns;
	if (!request->is_final)
		name_request(tracker, request, &seen, run);
	target->routed_request = request->is_final && !run ? request->stamp : 0;
	return request;
}

struct served_request request_tracker_settle(struct request_tracker *tracker,
                                             struct tracked_request *request)
{
	const struct str known =
		request->is_settled || request->is_final || request->method.len == 0
			? STR("")
			: known_routes_find(&tracker->known, query_of(request),
	                                    request->application);
	if (known.len > 0) {
		request->route.len = 0;
		buffer_add_str(&request->route, known);
		request->served.is_route_declared = true;
	}
	request->is_settled = true;
	struct served_request served = request->served;
	served.route = buffer_str(&request->route);
	return served;
}

void request_tracker_remove(struct request_tracker *tracker, struct target *target)
{
	struct worker_requests *worker = target->worker;
	if (worker->current && !worker->current->is_over) {
		worker->is_told = false;
		read_board(tracker, target);
	}
	tracked_request_drop(worker->current);
	for (size_t i = 0; i < worker->runs.count; i++)
		tracked_request_drop(worker->runs.items[i]);
	free(worker->runs.items);
	free(worker);
	target->worker = NULL;
}

void request_tracker_free(struct request_tracker *tracker)
{
	known_routes_free(&tracker->known);
	buffer_free(&tracker->route);
}
