#include "libcommon/heap/walk/assigned_variable.h"

#include "libcommon/heap/moment/landmarks.h"
#include "libcommon/zend/value/values.h"

enum {
	OPERAND_UNUSED = 0,
	OPERAND_VARIABLE = 8,
	MAX_NAME = 256,
};

// `$a = `, `$a .= ` or `$a[] = `. Those that have OBJ or PROP in their names change a property.
static bool changes_variable(const struct layout *layout, const struct php_op *op)
{
	const char *name = layout->opcode_names[op->opcode];
	return name && op->op1_type == OPERAND_VARIABLE &&
	       str_starts_with(str_from(name), STR("ZEND_ASSIGN")) && !strstr(name, "OBJ") &&
	       !strstr(name, "PROP");
}

static bool is_named(const struct layout *layout, const struct php_op *op, const char *name)
{
	return layout->opcode_names[op->opcode] &&
	       strcmp(layout->opcode_names[op->opcode], name) == 0;
}

// The variable's offset in its frame, or 0.
static uint32_t find_target(const struct layout *layout, const struct php_op ops[static 2])
{
	const struct php_op *now = &ops[0], *next = &ops[1];
	if (changes_variable(layout, now))
		return now->op1;
	if (now->result_type == OPERAND_UNUSED)
		return 0;
	if (changes_variable(layout, next) && !strstr(layout->opcode_names[next->opcode], "DIM") &&
	    next->op2_type == now->result_type && next->op2 == now->result)
		return next->op1;
	// Opcache's optimizer makes the variable the result, of this instruction or of a copy.
	if (now->result_type == OPERAND_VARIABLE)
		return now->result;
	const bool is_copy = is_named(layout, next, "ZEND_QM_ASSIGN") &&
	                     next->op1_type == now->result_type && next->op1 == now->result;
	return is_copy && next->result_type == OPERAND_VARIABLE ? next->result : 0;
}

bool assigned_variable_read(const struct interpreter *php, struct buffer *name)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;
	const remote_addr frame = landmarks_user_frame(php);
	const remote_addr function = space_read_pointer(space, frame + layout->ex_func);
	struct php_op ops[2];
	uint32_t count;
	if (!space_read(space, space_read_pointer(space, frame + layout->ex_opline), ops,
	                sizeof(ops)) ||
	    !space_read(space, function + layout->fn_variable_count, &count, sizeof(count)))
		return false;
	const uint64_t index =
		((uint64_t)find_target(layout, ops) - layout->ex_slots) / sizeof(struct php_zval);
	const remote_addr names = space_read_pointer(space, function + layout->fn_variable_names);
	return index < count &&
	       php_string_read(space, space_read_pointer(space, names + index * sizeof(names)),
	                       MAX_NAME, name);
}
