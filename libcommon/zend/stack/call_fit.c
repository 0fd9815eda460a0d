#include "libcommon/zend/stack/call_fit.h"

#include "libcommon/zend/value/values.h"

enum {
	// How far before a call to look for the instruction that named its function.
	MAX_ARGUMENT_OPS = 64,
	MAX_COMPARED_NAME = 512,
	ANY_CALLEE = 0,
};

bool opcode_makes_call(const struct layout *layout, uint8_t opcode)
{
	return opcode == layout->op_do_fcall || opcode == layout->op_do_icall ||
	       opcode == layout->op_do_ucall || opcode == layout->op_do_fcall_by_name;
}

bool opcode_ends_call(const struct layout *layout, uint8_t opcode)
{
	// By its name, so that tables made for --layout need no row for it. It is f(1, ?) in
	// PHP 8.6.
	const char *name = layout->opcode_names[opcode];
	return opcode_makes_call(layout, opcode) || opcode == layout->op_callable_convert ||
	       (name && strcmp(name, "ZEND_CALLABLE_CONVERT_PARTIAL") == 0);
}

static bool names_call(const struct layout *layout, uint8_t opcode)
{
	return opcode == layout->op_init_fcall || opcode == layout->op_init_fcall_by_name ||
	       opcode == layout->op_init_ns_fcall_by_name ||
	       opcode == layout->op_init_method_call ||
	       opcode == layout->op_init_static_method_call;
}

bool opcode_begins_call(const struct layout *layout, uint8_t opcode)
{
	return names_call(layout, opcode) || opcode == layout->op_init_dynamic_call ||
	       opcode == layout->op_init_user_call || opcode == layout->op_init_parent_hook_call ||
	       opcode == layout->op_new;
}

// A call may or may not spell out the namespace, and never the declaring class.
static struct str bare_name(struct str name)
{
	return str_after_last(str_after_last(name, ':'), '\\');
}

static uint64_t hash_name(struct str name)
{
	char folded[MAX_COMPARED_NAME];
	const size_t len = MIN(name.len, sizeof(folded));
	for (size_t i = 0; i < len; i++)
		folded[i] = (char)(name.data[i] | 0x20);
	return hash_bytes(folded, len, 0) | 1;
}

static uint64_t hash_of_literal(struct resolver *resolver, const struct resolved_function *function,
                                remote_addr opline, uint32_t operand)
{
	const remote_addr base = function->literals ? function->literals : opline;
	struct space *space = resolver->php->space;
	const remote_addr string = space_read_pointer(space, base + (uint64_t)(int32_t)operand);
	if (!php_string_read(space, string, MAX_COMPARED_NAME, &resolver->scratch) ||
	    resolver->scratch.len == MAX_COMPARED_NAME)
		return ANY_CALLEE;
	return hash_name(bare_name(buffer_str(&resolver->scratch)));
}

// Calls nest like brackets, so counting them backwards finds the start of this one.
static uint64_t read_callee_hash(struct resolver *resolver, const struct op_site *site)
{
	const struct layout *layout = resolver->php->layout;
	struct php_op ops[MAX_ARGUMENT_OPS];
	const size_t size = MIN(site->key.detail - site->function->opcodes, sizeof(ops));
	const remote_addr first = site->key.detail - size;
	if (!space_read(resolver->php->space, first, ops, size))
		return ANY_CALLEE;

	uint32_t open_calls = 1;
	for (size_t i = size / sizeof(*ops); i-- > 0;) {
		const struct php_op *op = &ops[i];
		if (opcode_ends_call(layout, op->opcode))
			open_calls++;
		else if (opcode_begins_call(layout, op->opcode) && --open_calls == 0)
			return names_call(layout, op->opcode) && op->op2_type == PHP_OPERAND_CONST
			               ? hash_of_literal(resolver, site->function,
			                                 first + i * sizeof(*ops), op->op2)
			               : ANY_CALLEE;
	}
	return ANY_CALLEE;
}

static bool name_fits(struct resolver *resolver, struct op_site *caller, const struct frame *callee)
{
	if (!caller->callee_is_read) {
		caller->callee_hash = read_callee_hash(resolver, caller);
		caller->callee_is_read = true;
	}
	const struct str name = bare_name(callee->function);
	return caller->callee_hash == ANY_CALLEE || caller->callee_hash == hash_name(name) ||
	       php_names_equal(name, STR("__call")) || php_names_equal(name, STR("__callStatic"));
}

bool call_fits(struct resolver *resolver, struct call_end caller, struct call_end callee,
               enum fit_test test)
{
	const struct layout *layout = resolver->php->layout;
	const enum function_kind callee_kind = callee.site->function->kind;
	if (callee_kind == FUNCTION_INVALID)
		return false;
	// C code can call back into PHP from anywhere.
	if (callee_kind == FUNCTION_HIDDEN || callee.frame->call_info & layout->call_top ||
	    caller.frame->is_unwinding)
		return true;
	if (!caller.site->has_op)
		return false;

	const uint8_t opcode = caller.site->op.opcode;
	if (callee.frame->call_info & layout->call_code)
		return opcode == layout->op_include_or_eval;
	// A property's hook, Class::$name::get, is entered straight from the instruction that reads
	// it.
	if (!opcode_makes_call(layout, opcode))
		return memmem(callee.site->frame->function.data, callee.site->frame->function.len,
		              "::$", 3) != NULL;
	return test == FIT_BY_OPCODE || name_fits(resolver, caller.site, callee.site->frame);
}
