#include "libcommon/zend/self_check.h"

#include "libcommon/zend/value/values.h"

enum {
	MAX_NAME = 256,
};

// The opcode alone is one byte, which under a wrong layout may be part of a random address. PHP
// gives these instructions a handler, and no line.
static bool global_op_is(const struct interpreter *php, uint32_t offset, uint32_t opcode)
{
	struct php_op op;
	return space_read(php->space, php->executor_globals + offset, &op, sizeof(op)) &&
	       op.opcode == opcode && op.handler && !op.line && !op.extended_value;
}

// The first entry of the function table, and of the class table, is built in and lies under its
// own name. Returns its address, or 0.
static remote_addr first_entry(struct space *space, remote_addr table, uint32_t name_offset)
{
	AUTO(buffer_free) struct buffer key = {0};
	AUTO(buffer_free) struct buffer name = {0};
	struct table_cursor cursor;
	const struct php_bucket *first =
		table_cursor_open(&cursor, space, table) ? table_cursor_next(&cursor) : NULL;
	if (first && php_string_read(space, first->key, MAX_NAME, &key) &&
	    php_string_read(space, space_read_pointer(space, first->value.value + name_offset),
	                    MAX_NAME, &name) &&
	    php_names_equal(buffer_str(&key), buffer_str(&name)))
		return first->value.value;
	return 0;
}

static bool belongs_to_a_module(const struct interpreter *php, remote_addr function)
{
	if (!php->module_registry)
		return true;
	const remote_addr module =
		space_read_pointer(php->space, function + php->layout->fn_module);
	struct table_cursor cursor;
	if (!table_cursor_open(&cursor, php->space, php->module_registry))
		return false;
	// Core is the first module, and its functions come first. PHP 7 sets no module on them.
	const struct php_bucket *core = table_cursor_next(&cursor);
	return !module || (core && core->value.value == module);
}

bool self_check_globals(const struct interpreter *php)
{
	const struct layout *layout = php->layout;
	return global_op_is(php, layout->eg_exception_op, layout->op_handle_exception) &&
	       global_op_is(php, layout->eg_call_trampoline_op, layout->op_call_trampoline);
}

const char *self_check(const struct interpreter *php)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;

	if (!self_check_globals(php))
		return "the executor globals are not as expected";

	// The tables are set by the first request, which an FPM master never serves.
	const remote_addr functions =
		space_read_pointer(space, php->executor_globals + layout->eg_function_table);
	const remote_addr classes =
		space_read_pointer(space, php->executor_globals + layout->eg_class_table);
	if (functions) {
		const remote_addr first = first_entry(space, functions, layout->fn_name);
		if (!first || !belongs_to_a_module(php, first))
			return "the function table is not as expected";
	}
	// Before 7.4, opcache puts a script's own table in its place while it compiles.
	if (classes && layout_is_at_least(layout, 7, 4) &&
	    !first_entry(space, classes, layout->ce_name))
		return "the class table is not as expected";
	return NULL;
}
