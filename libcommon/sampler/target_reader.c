#include "libcommon/sampler/target_reader.h"

#include <errno.h>

#include "libcommon/process/refusal.h"
#include "libcommon/zend/stack/phase.h"

static bool shows_phases(const struct stack_style *style, struct native_options native)
{
	return native.cache ? !style->naming.as_stored : style->shows_collector;
}

bool target_has_no_stack(const struct target *target, const struct stack_style *style,
                         struct native_options native)
{
	const struct interpreter *php = &target->php;
	if (shows_phases(style, native))
		return phase_is_between_requests(php);
	remote_addr current;
	return space_read(php->space, php->executor_globals + php->layout->eg_current_execute_data,
	                  &current, sizeof(current)) &&
	       !current;
}

static bool has_extras(const struct extras_plan *plan)
{
	return plan && (!plan->rules || plan->with_request || plan->with_memory ||
	                extras_plan_has_variables(plan));
}

void target_reader_open(struct target_reader *reader, struct target *target,
                        struct frame_table *frames, const struct stack_style *style,
                        const struct extras_plan *extras, struct native_options native)
{
	// Every PHP frame is needed to place C frames, and the collector has those to show it.
	const struct stack_style whole = {.max_depth = UINT32_MAX, .naming = style->naming};
	struct stack_style own = native.cache ? whole : *style;
	own.shows_phases = shows_phases(style, native);
	own.finds_position = true;
	*reader = (struct target_reader){
		.target = target,
		.stack = stack_reader_new(&target->php, frames, &own),
		.extras = has_extras(extras) ? extras_new(extras, &target->php) : NULL,
		.rules = extras && extras->rules ? rule_reader_new(extras->rules, &target->php)
	                                         : NULL,
		.takes_idle = native.is_anytime,
	};
	if (reader->rules)
		reader->names = frame_names_new(target, frames, rules_templates(extras->rules));
	if (native.cache)
		reader->native =
			native_reader_new(native.cache, &target->php, target->pid, frames, style);
}

void target_reader_close(struct target_reader *reader)
{
	if (reader->native)
		native_reader_free(reader->native);
	if (reader->extras)
		extras_free(reader->extras);
	if (reader->rules)
		rule_reader_free(reader->rules);
	if (reader->names)
		frame_names_free(reader->names);
	if (reader->stack)
		stack_reader_free(reader->stack);
}

bool target_reader_copy(struct target_reader *reader, const uint64_t *registers)
{
	const struct target *target = reader->target;
	struct stack_copy *c_stack = reader->native ? native_reader_copy(reader->native) : NULL;
	if (c_stack && registers)
		stack_copy_at(c_stack, target->space, registers);
	else if (c_stack && !stack_copy_asleep(c_stack, target->space, target->process))
		return false;

	stack_reader_copy(reader->stack, registers);
	if (reader->rules)
		rule_reader_copy(reader->rules, reader->stack, target->routed_request);
	if (reader->extras)
		extras_copy(reader->extras, reader->stack);
	if (reader->native)
		native_reader_copy_resumers(reader->native, reader->stack);
	return true;
}

struct stack_verdict target_reader_judge(struct target_reader *reader, bool is_guarded)
{
	const struct stack_verdict verdict = stack_reader_check(reader->stack, is_guarded);
	const bool has_stack = verdict.state == STACK_WHOLE || verdict.state == STACK_DOUBTFUL;
	if (has_stack && (reader->extras || reader->rules) && !is_guarded &&
	    !stack_reader_is_same_request(reader->stack))
		return (struct stack_verdict){.state = STACK_TORN};
	if (has_stack && reader->rules && !is_guarded)
		rule_reader_doubt(reader->rules, reader->stack);
	return verdict;
}

static enum read_result explain_unreadable(const struct target *target, struct error *err)
{
	if (target->space->failure == ESRCH || !process_is_alive(target->process))
		return READ_ENDED;
	if (!target->space->failure)
		return READ_REPLACED;
	refusal_explain(target->process, ACCESS_READ, target->space->failure, err);
	return READ_FAILED;
}

// `php_reader` is NULL if no PHP code is running.
static enum read_result add_c_frames(struct target_reader *reader, struct stack_read *read,
                                     const struct stack_reader *php_reader)
{
	const struct merged_stack merged =
		native_reader_merge(reader->native, php_reader, read->stack, read->notes);
	read->stack = merged.stack;
	read->notes = merged.notes;
	read->is_partial = merged.is_partial;
	return READ_TAKEN;
}

enum read_result target_reader_take(struct target_reader *reader, enum stack_state state,
                                    enum stack_extent extent, struct stack_read *read,
                                    struct error *err)
{
	if (state == STACK_UNREADABLE)
		return explain_unreadable(reader->target, err);
	if (state == STACK_TOO_LARGE) {
		error_set(err,
		          "the names in its stack come to over 64 MiB. Keep fewer frames with -n");
		return READ_FAILED;
	}
	if (state == STACK_IDLE)
		return reader->takes_idle ? add_c_frames(reader, read, NULL) : READ_IDLE;

	read->stack = stack_reader_stack(reader->stack, extent);
	if (reader->rules)
		read->sight = rule_reader_take(
			reader->rules, reader->stack,
			extent == STACK_ALL ? 0 : stack_reader_doubted_count(reader->stack));
	if (reader->rules)
		read->stack =
			frame_names_apply(reader->names, reader->stack, read->stack, read->sight);
	if (reader->extras) {
		read->notes = extras_annotations(reader->extras, reader->stack);
		read->request = extras_request(reader->extras);
		read->has_memory = extras_memory(reader->extras, &read->memory);
	}
	return reader->native ? add_c_frames(reader, read, reader->stack) : READ_TAKEN;
}

bool target_reader_read_wait(struct target_reader *reader, const struct stack_read *read)
{
	const struct target *target = reader->target;
	struct blocked_call call;
	if (!read->sight || !sight_wants_wait(read->sight) ||
	    !blocked_call_read(target->process, &call))
		return false;
	reader->wait = wait_read(target->process, target->pid, target->space, &call);
	return reader->wait.kind != CALL_NONE;
}
