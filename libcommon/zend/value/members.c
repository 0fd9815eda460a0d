#include "libcommon/zend/value/members.h"

#include "libcommon/base/scan.h"

remote_addr map_pointer_read(const struct interpreter *php, remote_addr stored)
{
	const struct layout *layout = php->layout;
	if (!(stored & 1))
		return layout->map_ptr_holds_value || !stored
		               ? stored
		               : space_read_pointer(php->space, stored);
	if (layout->cg_map_ptr_base == LAYOUT_ABSENT)
		return 0;
	const remote_addr base =
		space_read_pointer(php->space, php->compiler_globals + layout->cg_map_ptr_base);
	return space_read_pointer(php->space, base + layout->map_ptr_bias + stored - 1);
}

static bool read_property(const struct interpreter *php, const struct php_zval *entry,
                          struct property *property)
{
	struct php_property_info info;
	if (entry->type != php->layout->type_pointer ||
	    !space_read(php->space, entry->value, &info, sizeof(info)))
		return false;
	const bool is_static = info.flags & php->layout->acc_static;
	*property = (struct property){
		.name = info.name,
		.slot = is_static ? info.offset
	                          : (info.offset - object_slot_offset(0)) / sizeof(struct php_zval),
		.is_static = is_static,
	};
	return true;
}

bool properties_open(struct table_cursor *cursor, const struct interpreter *php, remote_addr class)
{
	return table_cursor_open_array(cursor, php, class + php->layout->ce_properties_info);
}

bool properties_next(struct table_cursor *cursor, const struct interpreter *php,
                     struct property *property)
{
	for (const struct php_bucket *entry; (entry = table_cursor_next(cursor));)
		if (read_property(php, &entry->value, property))
			return true;
	return false;
}

// Returns the class that declares it, or 0.
static remote_addr find_property(const struct interpreter *php, remote_addr class, struct str name,
                                 struct property *property)
{
	const struct layout *layout = php->layout;
	for (int i = 0; class && i < CLASS_MAX_ANCESTORS; i++) {
		struct php_zval entry;
		if (table_find(php, class + layout->ce_properties_info, name, &entry) &&
		    read_property(php, &entry, property))
			return space_read_pointer(php->space, entry.value + layout->property_class);
		class = space_read_pointer(php->space, class + layout->ce_parent);
	}
	return 0;
}

bool object_find_property(const struct interpreter *php, remote_addr object, struct str name,
                          struct php_zval *value)
{
	struct php_object header;
	uint32_t slot_count;
	if (!space_read(php->space, object, &header, sizeof(header)) ||
	    !space_read(php->space, header.class + php->layout->ce_property_count, &slot_count,
	                sizeof(slot_count)))
		return false;

	struct property property;
	if (find_property(php, header.class, name, &property) && !property.is_static &&
	    property.slot < slot_count)
		return zval_read(php, object + object_slot_offset(property.slot), value);
	return header.properties && table_find(php, header.properties, name, value) &&
	       zval_resolve(php, value);
}

static remote_addr find_named(const struct interpreter *php, remote_addr table, struct str name)
{
	struct php_zval entry;
	return table_find_name(php, table, name, &entry) ? entry.value : 0;
}

static remote_addr find_in_executor(const struct interpreter *php, uint32_t table, struct str name)
{
	return find_named(php, space_read_pointer(php->space, php->executor_globals + table), name);
}

// Until a request first uses them, static values are only where the compiler put them.
static remote_addr find_statics(const struct interpreter *php, remote_addr current,
                                remote_addr initial)
{
	const remote_addr statics = map_pointer_read(php, space_read_pointer(php->space, current));
	return statics ? statics : space_read_pointer(php->space, initial);
}

bool class_find_static(const struct interpreter *php, struct str class_name, struct str name,
                       struct php_zval *value)
{
	const struct layout *layout = php->layout;
	struct property property;
	const remote_addr owner = find_property(
		php, find_in_executor(php, layout->eg_class_table, class_name), name, &property);
	if (!owner || !property.is_static)
		return false;
	const remote_addr values = find_statics(php, owner + layout->ce_static_members,
	                                        owner + layout->ce_initial_statics);
	return values && zval_read(php, values + property.slot * sizeof(*value), value);
}

remote_addr function_find(const struct interpreter *php, struct str name)
{
	struct str class_name, method;
	if (!scan_split_last(name, STR("::"), &class_name, &method))
		return find_in_executor(php, php->layout->eg_function_table, name);
	const remote_addr class = find_in_executor(php, php->layout->eg_class_table, class_name);
	return class ? find_named(php, class + php->layout->ce_function_table, method) : 0;
}

bool function_find_static(const struct interpreter *php, remote_addr function, struct str name,
                          struct php_zval *value)
{
	uint8_t type;
	if (!space_read(php->space, function, &type, sizeof(type)) || type == PHP_INTERNAL_FUNCTION)
		return false;
	const remote_addr table = find_statics(php, function + php->layout->fn_static_variables,
	                                       function + php->layout->fn_initial_statics);
	return table_find(php, table, name, value) && zval_resolve(php, value);
}
