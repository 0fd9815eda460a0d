#include "libcommon/native/placement.h"

#include "libcommon/native/fiber.h"

struct matcher {
	struct php_run *runs;
	size_t run_count;
	const struct c_stack *stack;
	const struct stack_copy *copy;
};

static void cut_into_runs(struct frame_placement *placement, const struct stack_reader *reader,
                          size_t first_call, const struct layout *layout)
{
	uint32_t depth_end = 0;
	for (size_t i = first_call; i < stack_reader_call_count(reader); i++) {
		const struct call_end call = stack_reader_call(reader, i);
		const struct resolved_function *function = call.site->function;
		if (fiber_has_base_at(reader, i)) {
			placement->next_call = i + 1;
			placement->is_in_fiber = true;
			return;
		}
		const uint32_t depth = stack_reader_place_of(reader, i);
		depth_end = depth == STACK_NOT_SHOWN ? depth_end : depth + 1;

		// Generators that wait in `yield from` were resumed by the same call as the one
		// that runs.
		if (call.frame->is_delegating && placement->count > 0) {
			placement->runs[placement->count - 1].depth_end = depth_end;
		} else if (call.frame->call_info & layout->call_top &&
		           function->kind != FUNCTION_HIDDEN) {
			RESERVE(placement->runs, placement->capacity, placement->count + 1);
			placement->runs[placement->count++] = (struct php_run){
				.addr = call.frame->addr,
				.depth_end = depth_end,
				.needs_vm = function->kind != FUNCTION_INTERNAL,
				.is_generator = call.frame->call_info & layout->call_generator,
				.c_frame = PLACEMENT_NONE,
			};
		}
	}
}

// These return the nearest one inside `index`, or PLACEMENT_NONE.

static size_t next_vm(const struct matcher *matcher, size_t index)
{
	while (index-- > 0 && matcher->stack->frames[index].role != ROLE_VM)
		continue;
	return index;
}

static size_t next_run(const struct matcher *matcher, size_t index)
{
	while (index-- > 0 && !matcher->runs[index].needs_vm)
		continue;
	return index;
}

static bool can_be_asked(const struct matcher *matcher, size_t vm)
{
	return vm != PLACEMENT_NONE && vm + 2 < matcher->stack->count;
}

// Whoever enters the VM for a frame keeps its address, to free it afterwards: in its own C frame,
// or in a register that execute_ex has saved. A generator's is kept elsewhere.
static bool was_entered_for(const struct matcher *matcher, size_t vm, size_t run)
{
	const struct c_stack *stack = matcher->stack;
	if (!can_be_asked(matcher, vm) || run == PLACEMENT_NONE)
		return false;
	const bool is_resumed = stack->frames[vm + 1].role == ROLE_RESUMER;
	if (is_resumed || matcher->runs[run].is_generator)
		return is_resumed && matcher->runs[run].is_generator;
	return stack_copy_holds(matcher->copy, stack->frames[vm].sp, stack->frames[vm + 2].sp,
	                        matcher->runs[run].addr);
}

// How many more frames of execute_ex there are than runs that need one.
static ptrdiff_t count_surplus(const struct matcher *matcher)
{
	ptrdiff_t surplus = 0;
	for (size_t i = 0; i < matcher->stack->count; i++)
		surplus += matcher->stack->frames[i].role == ROLE_VM;
	for (size_t i = 0; i < matcher->run_count; i++)
		surplus -= matcher->runs[i].needs_vm;
	return surplus;
}

// A frame is on PHP's stack a little before the VM is entered, and is off it while the VM still
// frees its variables, which can run destructors. So either side may have some without a partner.
static void pair_inwards(const struct matcher *matcher, size_t run_count, ptrdiff_t surplus)
{
	size_t vm = next_vm(matcher, matcher->stack->count), run = next_run(matcher, run_count);
	while (vm != PLACEMENT_NONE && run != PLACEMENT_NONE) {
		const size_t inner_vm = next_vm(matcher, vm), inner_run = next_run(matcher, run);
		const bool is_in_doubt = surplus != 0 && !was_entered_for(matcher, vm, run);
		if (is_in_doubt && surplus > 0 && was_entered_for(matcher, inner_vm, run)) {
			vm = inner_vm;
			surplus--;
		} else if (is_in_doubt && surplus < 0 && was_entered_for(matcher, vm, inner_run)) {
			run = inner_run;
			surplus++;
		} else {
			matcher->runs[run].c_frame = vm;
			vm = inner_vm;
			run = inner_run;
		}
	}
}

// Of a C stack that was cut short, the outer end is no anchor. The outermost frame of execute_ex
// that was reached stands in: its run is the one that counting gives, or a neighbour. If it is none
// of them, the two stacks are of different fibers.
static void pair_without_root(const struct matcher *matcher)
{
	const size_t vm = next_vm(matcher, matcher->stack->count);
	size_t run = next_run(matcher, matcher->run_count), outer = PLACEMENT_NONE;
	ptrdiff_t surplus = count_surplus(matcher);
	for (; surplus < 0 && run != PLACEMENT_NONE; surplus++) {
		outer = run;
		run = next_run(matcher, run);
	}
	if (run == PLACEMENT_NONE)
		return;
	if (!can_be_asked(matcher, vm) || was_entered_for(matcher, vm, run))
		pair_inwards(matcher, run + 1, surplus);
	else if (was_entered_for(matcher, vm, next_run(matcher, run)))
		pair_inwards(matcher, run, surplus + 1);
	else if (was_entered_for(matcher, vm, outer))
		pair_inwards(matcher, outer + 1, surplus - 1);
}

// At a switch of fibers, the C stack changes a little before PHP's does.
static bool reaches_root(const struct matcher *matcher, bool is_in_fiber)
{
	const enum unwind_end end = matcher->stack->end;
	if (!is_in_fiber || end == UNWIND_STUCK)
		return end == UNWIND_WHOLE;
	const size_t vm = next_vm(matcher, matcher->stack->count);
	const size_t run = next_run(matcher, matcher->run_count);
	const bool runs_only_built_ins = run == PLACEMENT_NONE && matcher->run_count > 0;
	return runs_only_built_ins ? vm == PLACEMENT_NONE : was_entered_for(matcher, vm, run);
}

static bool calls_without_vm(const struct matcher *matcher, size_t index, const struct php_run *run)
{
	const struct c_frame *frames = matcher->stack->frames;
	return frames[index].role == (run->is_generator ? ROLE_RESUMER : ROLE_CALLER) &&
	       (index == 0 || frames[index - 1].role != ROLE_VM);
}

// Each run that is left lies between two that are placed, and so does its caller.
static void place_by_callers(const struct matcher *matcher, bool has_c_root)
{
	size_t outer = has_c_root ? matcher->stack->count : PLACEMENT_NONE;
	for (size_t i = matcher->run_count; i-- > 0;) {
		struct php_run *run = &matcher->runs[i];
		if (run->c_frame != PLACEMENT_NONE)
			outer = run->c_frame;
		if (run->c_frame != PLACEMENT_NONE || outer == PLACEMENT_NONE)
			continue;
		while (outer > 0 && matcher->stack->frames[outer - 1].role != ROLE_VM) {
			if (calls_without_vm(matcher, --outer, run)) {
				run->c_frame = outer;
				break;
			}
		}
	}
}

void placement_find(struct frame_placement *placement, const struct stack_reader *reader,
                    size_t first_call, const struct layout *layout, const struct c_stack *stack,
                    const struct stack_copy *copy)
{
	placement->count = 0;
	placement->is_in_fiber = false;
	if (reader)
		cut_into_runs(placement, reader, first_call, layout);

	const struct matcher matcher = {placement->runs, placement->count, stack, copy};
	placement->has_c_root = reaches_root(&matcher, placement->is_in_fiber);
	if (placement->has_c_root)
		pair_inwards(&matcher, matcher.run_count, count_surplus(&matcher));
	else
		pair_without_root(&matcher);
	place_by_callers(&matcher, placement->has_c_root);
}
