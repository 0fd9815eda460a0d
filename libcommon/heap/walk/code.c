// Classes and functions: their static variables and constants, and the memory of their code.

#include "libcommon/heap/walk/walker.h"
#include "libcommon/zend/stack/spelling.h"

void walk_describe_function(struct walker *walker, const char *function)
{
	const remote_addr name = field_u64(function, walker->layout->fn_name);
	const remote_addr scope = field_u64(function, walker->layout->fn_scope);
	struct buffer *text = &walker->text;
	if (!name) {
		buffer_add_str(text,
		               *function == PHP_INTERNAL_FUNCTION ? STR("{fiber}") : STR("<main>"));
		return;
	}
	const struct str class = scope ? walk_class_name(walker, scope) : STR("");
	const int64_t line = *function == PHP_INTERNAL_FUNCTION
	                             ? FRAME_NO_LINE
	                             : (int64_t)field_u32(function, walker->layout->fn_line_start);
	spell_function(text, class, FRAME_NO_LINE, walk_string(walker, name), line);
	buffer_add_str(text, STR("()"));
}

static void set_source(struct walker *walker, node_id node, remote_addr file, uint32_t line)
{
	if (file)
		graph_set_source(walker->graph, node, walk_text(walker, file, NAME_PLAIN), line);
}

void walk_set_source(struct walker *walker, node_id node, const char *function)
{
	if (*function != PHP_INTERNAL_FUNCTION)
		set_source(walker, node, field_u64(function, walker->layout->fn_filename),
		           field_u32(function, walker->layout->fn_line_start));
}

node_id walk_static_variables(struct walker *walker, const char *function)
{
	if (*function == PHP_INTERNAL_FUNCTION)
		return NO_NODE;
	const remote_addr table = map_pointer_read(
		walker->php, field_u64(function, walker->layout->fn_static_variables));
	return table ? walk_variables(walker, table) : NO_NODE;
}

static void schedule_code(struct walker *walker, node_id node, remote_addr addr, uint64_t size)
{
	walk_schedule(walker, PHASE_CODE,
	              (struct scan){addr, size, node, walk_label(walker, "{code}"), SCAN_THOROUGH,
	                            false});
}

// The bytes of the user function that a table's slot points to, or NULL.
static const char *user_function(struct walker *walker, const struct php_zval *slot)
{
	if (slot->type != walker->layout->type_pointer)
		return NULL;
	const char *type = walk_view(walker, slot->value, 1);
	if (type && *type != PHP_USER_FUNCTION)
		return NULL;
	const char *function = walk_view(walker, slot->value, walker->layout->fn_user_size);
	walker->damaged_count += !function;
	return function;
}

void walk_functions(struct walker *walker)
{
	const struct layout *layout = walker->layout;
	const node_id group = walk_add_root(walker, "functions", true);
	struct table_view table;
	if (!walk_open_executor_table(walker, layout->eg_function_table, &table))
		return;

	for (uint32_t i = 0; i < table.header.used; i++) {
		const struct php_bucket slot = table_slot(&table, i);
		const char *function = user_function(walker, &slot.value);
		if (!function)
			continue;
		walk_describe_function(walker, function);
		const text_id name = walk_take_text(walker);
		const node_id node = walk_add_node(walker, NODE_CODE, name, slot.value.value, 0, 0);
		walk_link(walker, group, node, (struct label){EDGE_TEXT, name});
		walk_link_if_due(walker, node, walk_static_variables(walker, function),
		                 walk_label(walker, "::"));
		walk_set_source(walker, node, function);
		walk_claim(walker, node, slot.value.value);
		schedule_code(walker, node, slot.value.value, layout->fn_user_size);
	}
}

static struct label member_label(struct walker *walker, const char *before, remote_addr name,
                                 const char *after)
{
	buffer_add_str(&walker->text, str_from(before));
	buffer_add_str(&walker->text, property_plain_name(walk_string(walker, name)));
	buffer_add_str(&walker->text, str_from(after));
	return (struct label){EDGE_TEXT, walk_take_text(walker)};
}

static void follow_static_properties(struct walker *walker, node_id node, remote_addr class,
                                     remote_addr values)
{
	struct table_cursor cursor;
	if (!values || !walk_open_properties(walker, class, &cursor))
		return;
	walk_claim(walker, node, values);

	// The slot of an inherited one only points to the parent's, and is not a counted value.
	for (struct property property; properties_next(&cursor, walker->php, &property);) {
		struct php_zval value;
		if (property.is_static &&
		    walk_read(walker, values + property.slot * sizeof(value), &value,
		              sizeof(value)) &&
		    zval_is_counted(&value))
			walk_zval(walker, node, &value,
			          member_label(walker, "::$", property.name, ""));
	}
}

static void follow_constants(struct walker *walker, node_id node, remote_addr class,
                             remote_addr addr)
{
	const struct layout *layout = walker->layout;
	struct table_view table;
	if (!walk_open_table(walker, addr, &table))
		return;
	for (uint32_t i = 0; i < table.header.used; i++) {
		const struct php_bucket slot = table_slot(&table, i);
		struct php_zval value;
		if (slot.value.type == layout->type_pointer &&
		    walk_read(walker, slot.value.value, &value, sizeof(value)) &&
		    zval_is_counted(&value) &&
		    walk_pointer(walker, slot.value.value + layout->constant_class) == class)
			walk_zval(walker, node, &value, member_label(walker, "::", slot.key, ""));
	}
}

static void follow_methods(struct walker *walker, node_id node, remote_addr class)
{
	const struct layout *layout = walker->layout;
	struct table_view table;
	if (!walk_open_table(walker, class + layout->ce_function_table, &table))
		return;
	for (uint32_t i = 0; i < table.header.used; i++) {
		const struct php_zval slot = table_slot(&table, i).value;
		const char *method = user_function(walker, &slot);
		if (!method)
			continue;
		// Before 8.1, an inherited method has static variables of its own.
		const node_id statics = walk_static_variables(walker, method);
		if (statics != NO_NODE)
			walk_link_if_due(walker, node, statics,
			                 member_label(walker, "::",
			                              field_u64(method, layout->fn_name), "()::"));
		if (field_u64(method, layout->fn_scope) == class)
			schedule_code(walker, node, slot.value, layout->fn_user_size);
	}
}

static void add_class(struct walker *walker, node_id group, remote_addr addr)
{
	const struct layout *layout = walker->layout;
	const char *class = walk_view(walker, addr, layout->ce_size);
	if (!class) {
		walker->damaged_count++;
		return;
	}
	// A class that requests share keeps aside whatever it works out in this one.
	const remote_addr statics =
		map_pointer_read(walker->php, field_u64(class, layout->ce_static_members));
	const remote_addr aside =
		layout->ce_mutable_data == LAYOUT_ABSENT
			? 0
			: map_pointer_read(walker->php, field_u64(class, layout->ce_mutable_data));
	if (*class != PHP_USER_CLASS && !statics && !aside)
		return;

	const text_id name = graph_name(walker->graph, walk_class_name(walker, addr));
	const node_id node = walk_add_node(walker, NODE_CODE, name, addr, 0, 0);
	walk_link(walker, group, node, (struct label){EDGE_TEXT, name});
	follow_static_properties(walker, node, addr, statics);
	const remote_addr constants =
		aside ? walk_pointer(walker, aside + layout->mutable_constants_table) : 0;
	follow_constants(walker, node, addr,
	                 constants ? constants : addr + layout->ce_constants_table);
	if (*class == PHP_USER_CLASS) {
		set_source(walker, node, field_u64(class, layout->ce_filename),
		           field_u32(class, layout->ce_line_start));
		follow_methods(walker, node, addr);
		schedule_code(walker, node, addr, layout->ce_size);
	}
}

void walk_classes(struct walker *walker)
{
	const struct layout *layout = walker->layout;
	const node_id group = walk_add_root(walker, "classes", true);
	struct table_view table;
	if (!walk_open_executor_table(walker, layout->eg_class_table, &table))
		return;
	for (uint32_t i = 0; i < table.header.used; i++) {
		const struct php_zval slot = table_slot(&table, i).value;
		if (slot.type == layout->type_pointer && walk_first_visit(walker, slot.value))
			add_class(walker, group, slot.value);
	}
}
