// Every fact about PHP's internals that differs between versions, with how to compute it from
// PHP's headers. layout.h takes the names; contrib/layout/probe.c evaluates the expressions.
// After adding a row, generate every table again.
#pragma once

// The value of an offset or opcode that a version does not have.
#define LAYOUT_ABSENT 0xffffffffU

// clang-format off
#define LAYOUT_FIELDS(FIELD) \
	FIELD(major, PHP_MAJOR_VERSION) \
	FIELD(minor, PHP_MINOR_VERSION) \
	\
	FIELD(eg_function_table, offsetof(zend_executor_globals, function_table)) \
	FIELD(eg_class_table, offsetof(zend_executor_globals, class_table)) \
	FIELD(eg_vm_stack_top, offsetof(zend_executor_globals, vm_stack_top)) \
	FIELD(eg_vm_stack, offsetof(zend_executor_globals, vm_stack)) \
	FIELD(eg_current_execute_data, offsetof(zend_executor_globals, current_execute_data)) \
	FIELD(eg_opline_before_exception, offsetof(zend_executor_globals, opline_before_exception)) \
	FIELD(eg_exception_op, offsetof(zend_executor_globals, exception_op)) \
	FIELD(eg_call_trampoline_op, offsetof(zend_executor_globals, call_trampoline_op)) \
	FIELD(eg_constants, offsetof(zend_executor_globals, zend_constants)) \
	FIELD(cg_function_table, offsetof(zend_compiler_globals, function_table)) \
	FIELD(cg_class_table, offsetof(zend_compiler_globals, class_table)) \
	FIELD(cg_map_ptr_base, CG_MAP_PTR(map_ptr_base)) \
	FIELD(cg_map_ptr_last, CG_MAP_PTR(map_ptr_last)) \
	/* Slot N of that table is at its base + map_ptr_bias + 8 * N. */ \
	FIELD(map_ptr_bias, MAP_PTR_BIAS) \
	FIELD(sg_request_time, offsetof(sapi_globals_struct, global_request_time)) \
	\
	FIELD(ex_size, sizeof(zend_execute_data)) \
	FIELD(ex_opline, offsetof(zend_execute_data, opline)) \
	FIELD(ex_func, offsetof(zend_execute_data, func)) \
	FIELD(ex_this, offsetof(zend_execute_data, This)) \
	FIELD(ex_prev, offsetof(zend_execute_data, prev_execute_data)) \
	FIELD(call_code, CALL_FLAG(ZEND_CALL_CODE)) \
	FIELD(call_top, CALL_FLAG(ZEND_CALL_TOP)) \
	FIELD(call_closure, CALL_FLAG(ZEND_CALL_CLOSURE)) \
	FIELD(call_dynamic, CALL_FLAG(ZEND_CALL_DYNAMIC)) \
	\
	FIELD(fn_flags, offsetof(zend_op_array, fn_flags)) \
	FIELD(fn_name, offsetof(zend_op_array, function_name)) \
	FIELD(fn_scope, offsetof(zend_op_array, scope)) \
	FIELD(fn_op_count, offsetof(zend_op_array, last)) \
	FIELD(fn_opcodes, offsetof(zend_op_array, opcodes)) \
	FIELD(fn_filename, offsetof(zend_op_array, filename)) \
	FIELD(fn_line_start, offsetof(zend_op_array, line_start)) \
	FIELD(fn_module, offsetof(zend_internal_function, module)) \
	FIELD(fn_user_size, sizeof(zend_op_array)) \
	FIELD(fn_internal_size, sizeof(zend_internal_function)) \
	FIELD(acc_closure, ZEND_ACC_CLOSURE) \
	FIELD(acc_trampoline, ZEND_ACC_CALL_VIA_TRAMPOLINE) \
	\
	FIELD(ce_name, offsetof(zend_class_entry, name)) \
	FIELD(ce_function_table, offsetof(zend_class_entry, function_table)) \
	FIELD(ce_trait_aliases, offsetof(zend_class_entry, trait_aliases)) \
	FIELD(trait_alias_name, offsetof(zend_trait_alias, alias)) \
	FIELD(alias_keeps_original_name, PHP_VERSION_ID < 80000) \
	\
	FIELD(generator_execute_data, offsetof(zend_generator, execute_data)) \
	FIELD(generator_parent, offsetof(zend_generator, node.parent)) \
	FIELD(generator_placeholder, offsetof(zend_generator, execute_fake)) \
	\
	FIELD(string_interned, IS_STR_INTERNED << GC_FLAGS_SHIFT) \
	\
	FIELD(op_init_fcall, ZEND_INIT_FCALL) \
	FIELD(op_init_fcall_by_name, ZEND_INIT_FCALL_BY_NAME) \
	FIELD(op_init_ns_fcall_by_name, ZEND_INIT_NS_FCALL_BY_NAME) \
	FIELD(op_init_method_call, ZEND_INIT_METHOD_CALL) \
	FIELD(op_init_static_method_call, ZEND_INIT_STATIC_METHOD_CALL) \
	FIELD(op_init_dynamic_call, ZEND_INIT_DYNAMIC_CALL) \
	FIELD(op_init_user_call, ZEND_INIT_USER_CALL) \
	FIELD(op_init_parent_hook_call, ZEND_INIT_PARENT_PROPERTY_HOOK_CALL) \
	FIELD(op_new, ZEND_NEW) \
	FIELD(op_do_fcall, ZEND_DO_FCALL) \
	FIELD(op_do_icall, ZEND_DO_ICALL) \
	FIELD(op_do_ucall, ZEND_DO_UCALL) \
	FIELD(op_do_fcall_by_name, ZEND_DO_FCALL_BY_NAME) \
	FIELD(op_callable_convert, ZEND_CALLABLE_CONVERT) \
	FIELD(op_frameless_first, ZEND_FRAMELESS_ICALL_0) \
	FIELD(op_frameless_last, ZEND_FRAMELESS_ICALL_3) \
	FIELD(op_include_or_eval, ZEND_INCLUDE_OR_EVAL) \
	FIELD(op_yield_from, ZEND_YIELD_FROM) \
	FIELD(op_handle_exception, ZEND_HANDLE_EXCEPTION) \
	FIELD(op_call_trampoline, ZEND_CALL_TRAMPOLINE)
// clang-format on
