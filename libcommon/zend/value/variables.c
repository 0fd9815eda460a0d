#include "libcommon/zend/value/variables.h"

enum {
	MAX_VARIABLES = 100000, // of one function
};

bool global_find(const struct interpreter *php, struct str name, struct php_zval *value)
{
	return table_find(php, php->executor_globals + php->layout->eg_symbol_table, name, value) &&
	       zval_resolve(php, value);
}

uint32_t frame_variable_slot(const struct interpreter *php, const struct vm_frame *frame,
                             struct str name)
{
	struct space *space = php->space;
	uint32_t count;
	if (!space_read(space, frame->function + php->layout->fn_variable_count, &count,
	                sizeof(count)))
		return VARIABLE_HAS_NO_SLOT;
	const remote_addr names =
		space_read_pointer(space, frame->function + php->layout->fn_variable_names);
	for (uint32_t i = 0; i < MIN(count, MAX_VARIABLES); i++) {
		const remote_addr string = space_read_pointer(space, names + i * sizeof(string));
		if (!string)
			break;
		if (php_string_equals(space, string, name))
			return i;
	}
	return VARIABLE_HAS_NO_SLOT;
}

// A version without the flag clears the pointer instead.
remote_addr frame_symbol_table(const struct interpreter *php, const struct vm_frame *frame)
{
	const uint32_t flag = php->layout->call_has_symbol_table;
	return !flag || frame->call_info & flag
	               ? space_read_pointer(php->space, frame->addr + php->layout->ex_symbol_table)
	               : 0;
}

bool frame_find_variable(const struct interpreter *php, const struct vm_frame *frame,
                         struct str name, struct php_zval *value)
{
	const struct layout *layout = php->layout;
	if (str_equal(name, STR("this"))) {
		*value = (struct php_zval){.value = frame_object(php, frame),
		                           .type = PHP_TYPE_OBJECT};
		return value->value != 0;
	}
	// An included file takes its includer's variables over, and leaves old values in the slots.
	// Their shared table always knows where each one is.
	const remote_addr table = frame_symbol_table(php, frame);
	if (table)
		return table_find(php, table, name, value) && zval_resolve(php, value);
	const uint32_t slot = frame_variable_slot(php, frame, name);
	return slot != VARIABLE_HAS_NO_SLOT &&
	       zval_read(php, frame_slot_addr(layout, frame->addr, slot), value);
}

// This zval holds the object, and the number of arguments in its spare field.
static bool read_this(const struct interpreter *php, const struct vm_frame *frame,
                      struct php_zval *this)
{
	return space_read(php->space, frame->addr + php->layout->ex_this, this, sizeof(*this));
}

bool frame_find_argument(const struct interpreter *php, const struct vm_frame *frame,
                         uint32_t index, struct php_zval *value)
{
	struct php_zval this;
	return read_this(php, frame, &this) && index < this.u2 &&
	       zval_read(php, frame_slot_addr(php->layout, frame->addr, index), value);
}

remote_addr frame_object(const struct interpreter *php, const struct vm_frame *frame)
{
	struct php_zval this;
	return read_this(php, frame, &this) && this.type == PHP_TYPE_OBJECT ? this.value : 0;
}
