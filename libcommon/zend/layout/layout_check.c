#include "libcommon/zend/layout/layout_check.h"

#include "libcommon/zend/layout/abi.h"
#include "libcommon/zend/stack/collector.h"
#include "libcommon/zend/stack/vm_chain.h"

#define INDEX(name) LAYOUT_INDEX_##name

enum {
	MAX_OFFSET = 0xffff,
	POINTER_SIZE = sizeof(remote_addr),
};

const struct layout_field layout_fields[LAYOUT_FIELD_COUNT] = {
#define DESCRIBE_FIELD(name, expression) {#name, offsetof(struct layout, name)},
	LAYOUT_FIELDS(DESCRIBE_FIELD)
#undef DESCRIBE_FIELD
};

static const bool may_be_absent[LAYOUT_FIELD_COUNT] = {
	[INDEX(eg_lazy_objects)] = true,
	[INDEX(eg_weak_references)] = true,
	[INDEX(cg_map_ptr_base)] = true,
	[INDEX(cg_map_ptr_last)] = true,
	[INDEX(sg_started)] = true,
	[INDEX(gc_given_up)] = true,
	[INDEX(fn_literals)] = true,
	[INDEX(fn_live_ranges)] = true,
	[INDEX(fn_live_range_count)] = true,
	[INDEX(acc_enum)] = true,
	[INDEX(ce_mutable_data)] = true,
	[INDEX(mutable_constants_table)] = true,
	[INDEX(constant_class)] = true,
	[INDEX(object_extra_flags)] = true,
	[INDEX(object_is_uninitialized)] = true,
	[INDEX(lazy_initializer_size)] = true,
	[INDEX(fiber_execute_data)] = true,
	[INDEX(fiber_stack_bottom)] = true,
	[INDEX(fiber_status)] = true,
	[INDEX(fiber_suspended)] = true,
	[INDEX(op_init_parent_hook_call)] = true,
	[INDEX(op_callable_convert)] = true,
	[INDEX(op_frameless_first)] = true,
	[INDEX(op_frameless_last)] = true,
};

// A field with that prefix is an offset in a structure of that size.
static const struct {
	const char *prefix;
	size_t size_index;
} structures[] = {
	{"eg_", INDEX(eg_size)}, {"cg_", INDEX(cg_size)},      {"bg_", INDEX(bg_size)},
	{"ex_", INDEX(ex_size)}, {"fn_", INDEX(fn_user_size)}, {"ce_", INDEX(ce_size)},
};

static uint32_t value_at(const struct layout *layout, size_t index)
{
	return field_u32(layout, layout_fields[index].offset);
}

static bool has_prefix(size_t index, const char *prefix)
{
	return str_starts_with(str_from(layout_fields[index].name), str_from(prefix));
}

static bool lies_in_its_structure(const struct layout *layout, size_t index)
{
	if (index == INDEX(ex_slots) ||
	    str_ends_with(str_from(layout_fields[index].name), STR("_size")))
		return true;
	for (size_t i = 0; i < ARRAY_LENGTH(structures); i++)
		if (has_prefix(index, structures[i].prefix))
			return value_at(layout, index) + POINTER_SIZE <=
			       value_at(layout, structures[i].size_index);
	return true;
}

// What is wrong with a field, or NULL.
static const char *fault_of(const struct layout *layout, size_t index)
{
	const uint32_t value = value_at(layout, index);
	if (value == LAYOUT_ABSENT)
		return may_be_absent[index] ? NULL : "is absent, but every PHP has it";
	if (has_prefix(index, "op_"))
		return value <= UINT8_MAX && layout->opcode_names[value]
		               ? NULL
		               : "is not among the opcodes";
	if (has_prefix(index, "call_") || has_prefix(index, "acc_") ||
	    index == INDEX(object_is_uninitialized))
		return value & (value - 1) ? "is more than one bit" : NULL;
	if (value > MAX_OFFSET)
		return "is too large";
	return lies_in_its_structure(layout, index) ? NULL : "lies outside its structure";
}

// The index of a field that is at odds with another, or LAYOUT_FIELD_COUNT.
static size_t find_conflict(const struct layout *layout)
{
	const uint32_t state_size = sizeof(struct collector_state);
	const uint32_t first_global = layout->eg_vm_stack_top;
	const struct {
		size_t index;
		bool holds;
	} rules[] = {
		// As a dump spells the version.
		{INDEX(major), layout->major >= 7 && layout->major <= 9},
		{INDEX(minor), layout->minor <= 99},
		{INDEX(eg_vm_stack), first_global < layout->eg_vm_stack &&
	                                     layout->eg_vm_stack < layout->eg_current_execute_data},
		{INDEX(eg_current_execute_data),
	         layout->eg_current_execute_data + POINTER_SIZE - first_global <=
	                 VM_CHAIN_MAX_GLOBALS_SPAN},
		{INDEX(gc_flags), layout->gc_flags + sizeof(uint32_t) <= state_size},
		{INDEX(gc_buffer), layout->gc_buffer + POINTER_SIZE <= state_size},
		{INDEX(gc_given_up),
	         layout->gc_given_up == LAYOUT_ABSENT || layout->gc_given_up < state_size},
		{INDEX(ex_this), layout->ex_this + sizeof(struct php_zval) <= layout->ex_size},
		{INDEX(ex_slots), layout->ex_slots >= layout->ex_size},
		{INDEX(call_top), layout->call_top && layout->call_top != layout->call_code},
		{INDEX(fn_internal_size), layout->fn_internal_size <= layout->fn_user_size &&
	                                          MAX(MAX(layout->fn_name, layout->fn_scope),
	                                              MAX(layout->fn_flags, layout->fn_module)) +
	                                                          POINTER_SIZE <=
	                                                  layout->fn_internal_size},
		{INDEX(fn_live_ranges),
	         !layout->heap_is_known || (layout->fn_live_ranges != LAYOUT_ABSENT &&
	                                    layout->fn_live_range_count != LAYOUT_ABSENT)},
		{INDEX(ce_trait_aliases), layout->ce_trait_aliases > layout->ce_name},
		{INDEX(packed_slot_size),
	         layout->packed_slot_size == sizeof(struct php_zval) ||
	                 layout->packed_slot_size == sizeof(struct php_bucket)},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(rules); i++)
		if (!rules[i].holds)
			return rules[i].index;
	return LAYOUT_FIELD_COUNT;
}

bool layout_check(const struct layout *layout, struct error *err)
{
	for (size_t i = 0; i < LAYOUT_FIELD_COUNT; i++) {
		const char *fault = fault_of(layout, i);
		if (fault)
			return error_set(err, "%s %s", layout_fields[i].name, fault);
	}
	const size_t conflict = find_conflict(layout);
	return conflict == LAYOUT_FIELD_COUNT ||
	       error_set(err, "%s cannot be %u", layout_fields[conflict].name,
	                 value_at(layout, conflict));
}
