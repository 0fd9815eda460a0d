#include "libcommon/native/unwind.h"

enum {
	MAX_C_FRAMES = 16384,
	// How much further than its prologue says a function may have moved the stack pointer.
	MAX_PUSHED_ARGUMENT_BYTES = 64,
	MAX_JIT_SPILL_BYTES = 512,
	MAX_SWITCH_BYTES = 192,
	STACK_ALIGNMENT = 16,
};

struct unwinding {
	const struct stack_copy *copy;
	struct code_map *map;
	struct native_registers registers;
};

static bool evaluate(const struct unwinding *walk, struct formula formula, remote_addr cfa,
                     uint64_t *value)
{
	if (formula.base == FORMULA_UNKNOWN ||
	    (formula.base != FORMULA_CFA && !registers_has(&walk->registers, formula.base)))
		return false;
	*value = (formula.base == FORMULA_CFA ? cfa : walk->registers.values[formula.base]) +
	         (uint64_t)(int64_t)formula.offset;
	return !formula.is_loaded || stack_copy_word(walk->copy, *value, value);
}

static bool return_to_caller(struct unwinding *walk, const struct unwind_rule *rule,
                             remote_addr cfa)
{
	struct native_registers caller = {0};
	for (size_t i = 0; i < machine.kept_count; i++) {
		uint64_t value;
		if (evaluate(walk, rule->kept[i], cfa, &value))
			registers_set(&caller, machine.kept[i], value);
	}
	// Only a leaf can have a frame of no size, and only a signal another stack.
	const remote_addr sp = walk->registers.values[machine.stack_pointer];
	if (!registers_has(&caller, machine.return_address) || (cfa < sp && !rule->is_signal_frame))
		return false;
	caller.pc = caller.values[machine.return_address] & machine.address_mask;
	caller.known &= ~(1U << machine.return_address);
	registers_set(&caller, machine.stack_pointer, cfa);
	walk->registers = caller;
	return true;
}

static struct code_place *place_in(const struct code_region *region, remote_addr pc, bool is_return)
{
	if (!region || !region->module)
		return NULL;
	return module_place(region->module, pc - region->bias, is_return);
}

// The place that `pc` is, if a call can return there.
static const struct code_place *find_return(struct unwinding *walk, remote_addr pc)
{
	struct code_place *place = place_in(code_map_find(walk->map, pc - 1), pc, true);
	uint8_t code[MACHINE_CALL_BYTES];
	if (place && place->call_check == CALL_UNCHECKED &&
	    space_read(walk->map->space, pc - sizeof(code), code, sizeof(code)))
		place->call_check = machine.ends_in_call(code) ? CALL_PRECEDES : CALL_ABSENT;
	return place && place->has_rule && place->call_check == CALL_PRECEDES ? place : NULL;
}

// From the stack pointer to the caller's, in the body of the function. 0 if it cannot be told.
static uint32_t frame_bytes(const struct unwinding *walk, struct code_place *place, uint64_t bias)
{
	const struct unwind_rule *rule = &place->rule;
	if (rule->cfa.base == machine.stack_pointer)
		return (uint32_t)rule->cfa.offset;

	uint8_t prologue[MACHINE_PROLOGUE_BYTES];
	if (place->frame_bytes || rule->cfa.is_loaded || !machine.local_bytes ||
	    !space_read(walk->map->space, place->function_start + bias, prologue, sizeof(prologue)))
		return place->frame_bytes;
	int64_t saved = 0;
	for (size_t i = 0; i < machine.kept_count; i++)
		if (rule->kept[i].base == FORMULA_CFA)
			saved = MAX(saved, -(int64_t)rule->kept[i].offset);
	return place->frame_bytes = (uint32_t)saved + machine.local_bytes(prologue);
}

// For a frame whose base is in a register that we do not have. The prologue says where it should
// be, and a return address must be found there.
static bool find_cfa_by_size(struct unwinding *walk, struct code_place *place, uint64_t bias,
                             bool is_jit, remote_addr *cfa)
{
	const uint32_t size = frame_bytes(walk, place, bias);
	const remote_addr least = walk->registers.values[machine.stack_pointer] + size;
	const uint32_t slack = is_jit ? MAX_JIT_SPILL_BYTES : MAX_PUSHED_ARGUMENT_BYTES;
	for (*cfa = least + -least % STACK_ALIGNMENT; size > 0 && *cfa - least <= slack;
	     *cfa += STACK_ALIGNMENT) {
		uint64_t pc;
		if (!evaluate(walk, place->rule.return_address, *cfa, &pc))
			return false;
		const struct code_place *caller = find_return(walk, pc & machine.address_mask);
		if (caller &&
		    (!is_jit || caller->role == ROLE_CALLER || caller->role == ROLE_RESUMER))
			return true;
	}
	return false;
}

// PHP jumps into the code that it generates, which goes on using the frame of execute_ex.
static bool step_out_of_jit(struct unwinding *walk)
{
	const struct code_region *vm = code_map_find_vm(walk->map);
	if (!vm)
		return false;
	struct module *module = vm->module;
	struct code_place *body =
		module_place(module, module->vm_start + module->vm_size / 2, false);
	remote_addr cfa;
	return body->has_rule && find_cfa_by_size(walk, body, vm->bias, true, &cfa) &&
	       return_to_caller(walk, &body->rule, cfa);
}

static bool step(struct unwinding *walk, const struct c_frame *frame)
{
	if (frame->region->kind == CODE_PHP_JIT)
		return step_out_of_jit(walk);
	struct code_place *place = frame->place;
	if (!place || !place->has_rule)
		return false;
	remote_addr cfa;
	const bool is_found =
		registers_has(&walk->registers, place->rule.cfa.base)
			? evaluate(walk, place->rule.cfa, 0, &cfa)
			: find_cfa_by_size(walk, place, frame->region->bias, false, &cfa);
	return is_found && return_to_caller(walk, &place->rule, cfa);
}

// Versions of PHP lay out the saved registers differently, but all have the return address last.
static bool return_from_switch(struct unwinding *walk)
{
	const remote_addr start = walk->copy->start;
	uint64_t word;
	for (remote_addr at = start;
	     at - start < MAX_SWITCH_BYTES && stack_copy_word(walk->copy, at, &word);
	     at += sizeof(word)) {
		const struct code_place *place = find_return(walk, word & machine.address_mask);
		if (place && place->role == ROLE_SWITCHER) {
			walk->registers.pc = word & machine.address_mask;
			registers_set(&walk->registers, machine.stack_pointer,
			              at + machine.switch_return_depth);
			return true;
		}
	}
	return false;
}

void unwind(struct c_stack *stack, const struct stack_copy *copy, struct code_map *map)
{
	struct unwinding walk = {copy, map, copy->registers};
	stack->count = 0;
	stack->end = UNWIND_STUCK;
	bool is_return = !walk.registers.known && return_from_switch(&walk);
	while (walk.registers.known && stack->count < MAX_C_FRAMES) {
		const remote_addr pc = walk.registers.pc;
		const struct code_region *region = code_map_find(map, pc - is_return);
		if (!region) {
			map->has_missed = true;
			return;
		}
		struct code_place *place = place_in(region, pc, is_return);
		RESERVE(stack->frames, stack->capacity, stack->count + 1);
		struct c_frame *frame = &stack->frames[stack->count++];
		*frame = (struct c_frame){
			.pc = pc,
			.sp = walk.registers.values[machine.stack_pointer],
			.is_return = is_return,
			.role = region->kind == CODE_PHP_JIT ? ROLE_VM
		                : place                      ? place->role
		                                             : ROLE_NONE,
			.region = region,
			.place = place,
		};

		if (place && (!place->has_rule || place->rule.is_outermost)) {
			stack->end = place->has_rule ? UNWIND_WHOLE : UNWIND_NO_RULE;
			return;
		}
		if (!step(&walk, frame))
			return;
		is_return = !place || !place->rule.is_signal_frame;
	}
}
