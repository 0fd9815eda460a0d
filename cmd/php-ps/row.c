#include "cmd/php-ps/row.h"

#include "libcommon/base/clock.h"
#include "libcommon/target/route.h"
#include "libcommon/target/scoreboard.h"

struct row_reading {
	const struct row_source *source;
	struct row *row;
	struct target_reader reader;
	bool is_on_board;
	struct scoreboard_entry entry;
	int64_t copied_ns;
};

static void copy_more(void *context)
{
	struct row_reading *reading = context;
	const struct row_source *source = reading->source;
	const struct target *target = source->target;
	struct row *row = reading->row;
	reading->is_on_board =
		source->scoreboard_entry &&
		scoreboard_read(target->space, source->scoreboard_entry, &reading->entry);
	reading->copied_ns = monotonic_ns();
	row->waits_for_lock = lock_wait_read(target->process, target->pid, &row->lock);
	if (source->opts->with_locals)
		locals_copy(&row->locals, &target->php, reading->reader.stack,
		            &source->opts->limits);
}

static void place_locals(struct row *row, const struct stack_reader *reader, struct arena *arena)
{
	const size_t size = row->stack->depth * sizeof(*row->frame_locals);
	row->frame_locals = memset(arena_alloc(arena, size), 0, size);
	for (size_t i = 0; i < row->locals.count; i++) {
		const uint32_t place = stack_reader_place_of(reader, i);
		if (place != STACK_NOT_SHOWN && row->locals.of_call[i].kind != VALUE_MISSING)
			row->frame_locals[place] = &row->locals.of_call[i];
	}
}

static struct str script_name(const struct stack *stack)
{
	for (uint32_t depth = stack->depth; depth-- > 0;)
		if (!frame_file_has_no_lines(stack->frames[depth]->file))
			return str_after_last(stack->frames[depth]->file, '/');
	return STR("");
}

static void keep_request(struct row *row, const struct rule_sight *sight, bool is_on_board,
                         struct arena *arena)
{
	const struct rule_match *run = route_find_run(sight, is_on_board);
	if (run && route_run_is_awaiting(run))
		return;
	const int64_t start_us =
		run ? route_run_start_us(sight, run) : request_start_us(sight->request);
	if (start_us)
		row->age_us = MAX(clock_ns(CLOCK_REALTIME) / NS_PER_US - start_us, 0);
	AUTO(buffer_free) struct buffer route = {0};
	route_add_of_sight(sight, run, route_query_of(sight, run), &route);
	row->route = arena_copy(arena, buffer_str(&route));
}

static void keep_sample(const struct row_reading *reading, const struct stack_read *read,
                        struct row_store *store)
{
	struct row *row = reading->row;
	row->stack = stack_table_intern(&store->stacks, read->stack->frames, read->stack->depth);
	row->script = script_name(row->stack);
	row->has_memory = read->has_memory;
	row->memory = read->memory;
	if (reading->source->opts->with_locals)
		place_locals(row, reading->reader.stack, &store->arena);
	const struct rule_sight *sight = read->sight;
	if (sight) {
		row->call = (struct call){sight->call.kind,
		                          .target = arena_copy(&store->arena, sight->call.target)};
		keep_request(row, sight, reading->is_on_board, &store->arena);
	}
	if (row->waits_for_lock)
		row->call.kind = CALL_LOCK;
}

// FPM counts such a worker as busy: a client that is slow, or keeps its connection, holds it.
static void keep_header_wait(struct row *row, struct row_store *store)
{
	const struct frame phase = {.function = STR("<reading headers>"),
	                            .file = FRAME_INTERNAL_FILE,
	                            .line = FRAME_NO_LINE};
	const struct frame *frame = frame_table_intern(&store->frames, &phase);
	row->stack = stack_table_intern(&store->stacks, &frame, 1);
}

enum read_result row_read(struct row *row, const struct row_source *source, struct row_store *store,
                          struct error *err)
{
	struct target *target = source->target;
	*row = (struct row){.pid = target->pid,
	                    .tid = target->php.is_thread_safe ? target->process->pid : 0,
	                    .pool = NO_POOL,
	                    .age_us = AGE_UNKNOWN};
	const struct stack_style style = {.max_depth = UINT32_MAX, .shows_collector = true};
	const struct extras_plan plan = {
		.rules = source->opts->rules, .with_memory = true, .trace_every = 1};
	struct row_reading reading = {.source = source, .row = row};
	target_reader_open(&reading.reader, target, &store->frames, &style, &plan,
	                   (struct native_options){0});
	struct stack_read read;
	const struct still_work work = {&reading.reader, copy_more, &reading};
	const enum read_result result = still_read(source->still, &work, &read, err);

	struct process_stat stat = {0};
	process_read_stat(target->process, &stat);
	row->state = read.state;
	row->is_stopped = stat.state == 'T' || stat.state == 't';
	if (result == READ_TAKEN)
		keep_sample(&reading, &read, store);
	else if (result == READ_IDLE && reading.is_on_board &&
	         reading.entry.stage != FPM_ACCEPTING && !reading.entry.is_executing)
		keep_header_wait(row, store);
	else
		row->is_idle = result == READ_IDLE;
	row->waits_for_lock &= result == READ_TAKEN;
	if (row->stack && reading.is_on_board && reading.entry.is_our_clock)
		row->age_us = MAX(reading.copied_ns - reading.entry.accepted_ns, 0) / NS_PER_US;
	target_reader_close(&reading.reader);
	return result;
}

struct str row_state_name(const struct row *row)
{
	return row->is_stopped ? STR("stopped")
	       : row->is_idle  ? STR("idle")
	                       : sample_state_name(row->state);
}

void row_free(struct row *row)
{
	locals_free(&row->locals);
	suspended_groups_free(&row->fibers);
}
