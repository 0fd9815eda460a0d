// Every fact about PHP's internals that differs between versions, with how to compute it from
// PHP's headers. layout.h takes the names; contrib/layout/probe.c evaluates the expressions.
// After adding a row, generate every table again, and see what layout_check.c makes of its name.
#pragma once

#include <sys/stat.h>

// The value of an offset or opcode that a version does not have.
#define LAYOUT_ABSENT 0xffffffffU

// Some globals hold a struct stat, which is smaller on aarch64. A table has the figures of x86-64,
// wherever it is generated: bg_size is then an upper bound, and see layout_request_time().
#define LAYOUT_STAT_SHORTFALL (144 - sizeof(struct stat))

// clang-format off
#define LAYOUT_FIELDS(FIELD) \
	FIELD(major, PHP_MAJOR_VERSION) \
	FIELD(minor, PHP_MINOR_VERSION) \
	/* Whether the part of abi.h that only the heap walk needs holds. */ \
	FIELD(heap_is_known, PHP_VERSION_ID >= 70300) \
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
	FIELD(eg_symbol_table, offsetof(zend_executor_globals, symbol_table)) \
	FIELD(eg_included_files, offsetof(zend_executor_globals, included_files)) \
	FIELD(eg_regular_list, offsetof(zend_executor_globals, regular_list)) \
	FIELD(eg_error_handler, offsetof(zend_executor_globals, user_error_handler)) \
	FIELD(eg_exception_handler, offsetof(zend_executor_globals, user_exception_handler)) \
	FIELD(eg_error_handlers, offsetof(zend_executor_globals, user_error_handlers)) \
	FIELD(eg_exception_handlers, offsetof(zend_executor_globals, user_exception_handlers)) \
	FIELD(eg_objects, offsetof(zend_executor_globals, objects_store.object_buckets)) \
	FIELD(eg_objects_top, offsetof(zend_executor_globals, objects_store.top)) \
	FIELD(eg_lazy_objects, SINCE_84(offsetof(zend_executor_globals, lazy_objects_store.infos))) \
	FIELD(eg_weak_references, SINCE_74(offsetof(zend_executor_globals, weakrefs))) \
	FIELD(eg_exception, offsetof(zend_executor_globals, exception)) \
	FIELD(eg_active, offsetof(zend_executor_globals, active)) \
	FIELD(eg_size, sizeof(zend_executor_globals)) \
	FIELD(cg_function_table, offsetof(zend_compiler_globals, function_table)) \
	FIELD(cg_class_table, offsetof(zend_compiler_globals, class_table)) \
	FIELD(cg_arena, offsetof(zend_compiler_globals, arena)) \
	FIELD(cg_interned_strings, offsetof(zend_compiler_globals, interned_strings)) \
	FIELD(cg_open_files, offsetof(zend_compiler_globals, open_files.head)) \
	FIELD(cg_size, sizeof(zend_compiler_globals)) \
	FIELD(cg_map_ptr_base, CG_MAP_PTR(map_ptr_base)) \
	FIELD(cg_map_ptr_last, CG_MAP_PTR(map_ptr_last)) \
	/* Slot N of that table is at its base + map_ptr_bias + 8 * N. */ \
	FIELD(map_ptr_bias, MAP_PTR_BIAS) \
	/* Whether one that is not in that table is the value, rather than a pointer to it. */ \
	FIELD(map_ptr_holds_value, PHP_VERSION_ID < 70400 || PHP_VERSION_ID >= 80200) \
	FIELD(sg_request_time, SG_FIELD(global_request_time)) \
	/* A table for --layout may leave this out. */ \
	FIELD(sg_started, SG_FIELD(sapi_started)) \
	FIELD(sg_server_context, offsetof(sapi_globals_struct, server_context)) \
	FIELD(sg_uri, offsetof(sapi_globals_struct, request_info.request_uri)) \
	FIELD(sg_path, offsetof(sapi_globals_struct, request_info.path_translated)) \
	FIELD(sg_query, offsetof(sapi_globals_struct, request_info.query_string)) \
	FIELD(sg_cookie, offsetof(sapi_globals_struct, request_info.cookie_data)) \
	FIELD(bg_shutdown_functions, offsetof(php_basic_globals, user_shutdown_function_names)) \
	FIELD(bg_size, sizeof(php_basic_globals) + 2 * LAYOUT_STAT_SHORTFALL) \
	FIELD(output_globals_size, sizeof(zend_output_globals)) \
	/* Points to an extension's globals, or in a thread-safe build to their number. */ \
	FIELD(module_globals, offsetof(zend_module_entry, globals_size) + sizeof(size_t)) \
	FIELD(module_globals_size, offsetof(zend_module_entry, globals_size)) \
	/* The collector's globals are in no header from 7.3 on: see Zend/zend_gc.c. */ \
	FIELD(gc_flags, PHP_VERSION_ID < 70400 ? 0 : 8) \
	FIELD(gc_buffer, PHP_VERSION_ID < 70400 ? 8 : 0) \
	/* A flag that is set when gc_active has been left on for good. */ \
	FIELD(gc_given_up, PHP_VERSION_ID < 70300 ? LAYOUT_ABSENT : PHP_VERSION_ID < 70400 ? 3 : 10) \
	FIELD(gc_active_in_destructors, PHP_VERSION_ID >= 70300) \
	\
	FIELD(ex_size, sizeof(zend_execute_data)) \
	FIELD(ex_opline, offsetof(zend_execute_data, opline)) \
	FIELD(ex_func, offsetof(zend_execute_data, func)) \
	FIELD(ex_this, offsetof(zend_execute_data, This)) \
	FIELD(ex_prev, offsetof(zend_execute_data, prev_execute_data)) \
	FIELD(ex_call, offsetof(zend_execute_data, call)) \
	FIELD(ex_symbol_table, offsetof(zend_execute_data, symbol_table)) \
	FIELD(ex_slots, ZEND_CALL_FRAME_SLOT * sizeof(zval)) \
	FIELD(call_code, CALL_FLAG(ZEND_CALL_CODE)) \
	FIELD(call_top, CALL_FLAG(ZEND_CALL_TOP)) \
	FIELD(call_closure, CALL_FLAG(ZEND_CALL_CLOSURE)) \
	/* This and call_has_symbol_table are 0 in 7.0, which lacks them. */ \
	FIELD(call_dynamic, CALL_FLAG(ZEND_CALL_DYNAMIC)) \
	FIELD(call_generator, CALL_FLAG(ZEND_CALL_GENERATOR)) \
	FIELD(call_release_this, CALL_FLAG(ZEND_CALL_RELEASE_THIS)) \
	FIELD(call_has_symbol_table, CALL_FLAG(ZEND_CALL_HAS_SYMBOL_TABLE)) \
	\
	FIELD(fn_flags, offsetof(zend_op_array, fn_flags)) \
	FIELD(fn_name, offsetof(zend_op_array, function_name)) \
	FIELD(fn_scope, offsetof(zend_op_array, scope)) \
	FIELD(fn_op_count, offsetof(zend_op_array, last)) \
	FIELD(fn_opcodes, offsetof(zend_op_array, opcodes)) \
	/* Absent where a constant operand counts from its instruction instead. */ \
	FIELD(fn_literals, PHP_VERSION_ID < 70300 ? offsetof(zend_op_array, literals) : LAYOUT_ABSENT) \
	FIELD(fn_filename, offsetof(zend_op_array, filename)) \
	FIELD(fn_line_start, offsetof(zend_op_array, line_start)) \
	FIELD(fn_arg_count, offsetof(zend_op_array, num_args)) \
	FIELD(fn_variable_count, offsetof(zend_op_array, last_var)) \
	FIELD(fn_variable_names, offsetof(zend_op_array, vars)) \
	FIELD(fn_temporary_count, offsetof(zend_op_array, T)) \
	FIELD(fn_live_ranges, SINCE_71(offsetof(zend_op_array, live_range))) \
	FIELD(fn_live_range_count, SINCE_71(offsetof(zend_op_array, last_live_range))) \
	FIELD(fn_static_variables, offsetof(zend_op_array, MAP_PTR_FIELD(static_variables, static_variables_ptr))) \
	FIELD(fn_initial_statics, offsetof(zend_op_array, static_variables)) \
	FIELD(fn_module, offsetof(zend_internal_function, module)) \
	FIELD(fn_user_size, sizeof(zend_op_array)) \
	FIELD(fn_internal_size, sizeof(zend_internal_function)) \
	FIELD(acc_closure, ZEND_ACC_CLOSURE) \
	FIELD(acc_trampoline, ZEND_ACC_CALL_VIA_TRAMPOLINE) \
	FIELD(acc_static, ZEND_ACC_STATIC) \
	FIELD(acc_enum, SINCE_81(ZEND_ACC_ENUM)) \
	FIELD(acc_use_guards, ZEND_ACC_USE_GUARDS) \
	\
	FIELD(ce_name, offsetof(zend_class_entry, name)) \
	FIELD(ce_function_table, offsetof(zend_class_entry, function_table)) \
	FIELD(ce_trait_aliases, offsetof(zend_class_entry, trait_aliases)) \
	FIELD(ce_parent, offsetof(zend_class_entry, parent)) \
	FIELD(ce_flags, offsetof(zend_class_entry, ce_flags)) \
	FIELD(ce_property_count, offsetof(zend_class_entry, default_properties_count)) \
	FIELD(ce_properties_info, offsetof(zend_class_entry, properties_info)) \
	FIELD(ce_constants_table, offsetof(zend_class_entry, constants_table)) \
	FIELD(ce_static_members, offsetof(zend_class_entry, MAP_PTR_FIELD(static_members_table, static_members_table))) \
	FIELD(ce_initial_statics, offsetof(zend_class_entry, default_static_members_table)) \
	FIELD(ce_mutable_data, SINCE_81(offsetof(zend_class_entry, mutable_data__ptr))) \
	FIELD(ce_filename, offsetof(zend_class_entry, info.user.filename)) \
	FIELD(ce_line_start, offsetof(zend_class_entry, info.user.line_start)) \
	FIELD(ce_size, sizeof(zend_class_entry)) \
	FIELD(mutable_constants_table, SINCE_81(offsetof(zend_class_mutable_data, constants_table))) \
	FIELD(property_class, offsetof(zend_property_info, ce)) \
	FIELD(constant_class, SINCE_71(offsetof(zend_class_constant, ce))) \
	FIELD(trait_alias_name, offsetof(zend_trait_alias, alias)) \
	FIELD(alias_keeps_original_name, PHP_VERSION_ID < 80000) \
	\
	FIELD(generator_execute_data, offsetof(zend_generator, execute_data)) \
	FIELD(generator_parent, offsetof(zend_generator, node.parent)) \
	FIELD(generator_placeholder, offsetof(zend_generator, execute_fake)) \
	FIELD(object_extra_flags, SINCE_84(offsetof(zend_object, extra_flags))) \
	FIELD(object_is_uninitialized, SINCE_84(IS_OBJ_LAZY_UNINITIALIZED)) \
	FIELD(lazy_initializer_size, SINCE_84(sizeof(zend_fcall_info_cache) + sizeof(zval))) \
	FIELD(fiber_execute_data, SINCE_81(offsetof(zend_fiber, execute_data))) \
	FIELD(fiber_stack_bottom, SINCE_81(offsetof(zend_fiber, stack_bottom))) \
	FIELD(fiber_status, SINCE_81(offsetof(zend_fiber, context.status))) \
	FIELD(fiber_suspended, SINCE_81(ZEND_FIBER_STATUS_SUSPENDED)) \
	\
	FIELD(string_interned, IS_STR_INTERNED << GC_FLAGS_SHIFT) \
	FIELD(type_indirect, IS_INDIRECT) \
	FIELD(type_pointer, IS_PTR) \
	FIELD(packed_slot_size, PHP_VERSION_ID < 80200 ? sizeof(Bucket) : sizeof(zval)) \
	FIELD(resource_pointer, offsetof(zend_resource, ptr)) \
	/* How far before a PDOStatement object its table of bound parameters is named. */ \
	FIELD(pdo_parameters_before, offsetof(pdo_stmt_t, std) - offsetof(pdo_stmt_t, bound_params)) \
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
