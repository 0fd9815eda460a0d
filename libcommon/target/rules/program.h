// What rules compile to, and the state of the machine that runs them: see machine.h. BPF
// programs include this too.
#pragma once

#include "libcommon/zend/layout/abi.h"

// Those that bound an index are powers of two.
enum {
	RULE_MAX_STEPS = 4096,
	RULE_MAX_ROW_STEPS = 128,
	RULE_MAX_BINDINGS = 2048,
	RULE_MAX_ROWS_OF_A_FUNCTION = 8,
	RULE_MAX_OFFSETS = 32,
	RULE_MAX_NAME = 248,
	RULE_MAX_FRAMES = 32, // of one stack, that rows are applied to
	RULE_MAX_HOOKS = 16,  // of those
	RULE_MAX_ITEMS = 8,   // of an array or a list
	RULE_KNOWN_PROPERTIES = 16,
	RULE_MAX_TEXT = 4096,
	RULE_MAX_FOUND = 8192, // no value begins after so many bytes
	// How much of the VM stack under a frame tells one call from the next.
	RULE_CALL_IDENTITY_BYTES = 8192,
	RULE_JOB_IDENTITY_BYTES = 2048,
};

enum rule_op {
	STEP_END,
	STEP_NO_MATCH,
	STEP_BEGIN, // of one of a value's alternatives
	STEP_JUMP,
	// A path begins with one of these.
	STEP_THIS,
	STEP_ARGUMENT,
	STEP_LOCAL,
	STEP_GLOBALS,
	STEP_SAPI,
	STEP_FASTCGI_URI,
	// PHP's values.
	STEP_PROPERTY,
	STEP_KEY,
	STEP_INDEX,
	STEP_INSTANCE_OF,
	STEP_CLASS,
	// C structs.
	STEP_STRUCT,
	STEP_POINTER,
	STEP_EACH,
	STEP_AS_STRING,
	STEP_AS_TEXT,
	// A term ends with one of these.
	STEP_GIVE,
	STEP_GIVE_FIXED,
	STEP_TEST,
};

// What STEP_GIVE takes beside strings and numbers.
enum {
	GIVES_ARRAY = 1,
	GIVES_OBJECT,
};

struct rule_step {
	uint64_t php_hash; // of a name; or an index
	uint64_t name_key;
	uint16_t operand; // a name's length, an argument's index, an offset, or a step
	uint16_t on_failure;
	uint8_t op;
	uint8_t offset_slot; // if not 0, the offset is that one of the places
};

enum rule_rank {
	RANK_NO_CALL,
	RANK_MEANS, // a file, a socket or a sleep, which an outer call may be using
	RANK_CALL,
};

// What decides whether a row is worth its reads: see machine_is_needless().
enum rule_role {
	ROLE_OTHER,
	ROLE_ROUTE,
	ROLE_FRAMEWORK_RUN, // a built-in row for a job or a request
};

// Ties a row to a function.
struct rule_binding {
	uint16_t first_step;
	uint16_t next;           // of the same function, or 0
	uint16_t identity_bytes; // 0 if it needs no identity
	uint8_t rank;
	uint8_t is_hook;
	uint8_t role;
	uint8_t has_own_run; // it, or one that follows by `next`, is a user's job or request
};

struct rule_program {
	struct rule_step steps[RULE_MAX_STEPS];
	struct rule_binding bindings[RULE_MAX_BINDINGS];
	uint16_t sapi_binding;
	uint16_t outermost_binding; // or 0
};

// A name's key takes its bytes eight at a time, the last padded with zeros, and ignores case.
static inline __attribute__((always_inline)) uint64_t rule_key_add(uint64_t key, uint64_t word)
{
	key = (key ^ (word | 0x2020202020202020)) * 0x9e3779b97f4a7c15;
	return key ^ key >> 32;
}

// Either may be 0: there is no class, or the name is `*`.
static inline __attribute__((always_inline)) uint64_t rule_function_key(uint64_t class_key,
                                                                        uint64_t name_key)
{
	return class_key * 0xd6e8feb86659fd93 + name_key;
}

enum {
	RULE_OFFSET_UNKNOWN = UINT16_MAX,
	RULE_OFFSET_SOUGHT = UINT16_MAX - 1, // a search from outside may find it
};

// What the machine needs of layout.h.
#define RULE_LAYOUT(FIELD)           \
	FIELD(call_has_symbol_table) \
	FIELD(acc_static)            \
	FIELD(call_generator)        \
	FIELD(eg_symbol_table)       \
	FIELD(ex_opline)             \
	FIELD(ex_func)               \
	FIELD(ex_this)               \
	FIELD(ex_prev)               \
	FIELD(ex_symbol_table)       \
	FIELD(ex_slots)              \
	FIELD(fn_arg_count)          \
	FIELD(fn_variable_count)     \
	FIELD(fn_variable_names)     \
	FIELD(ce_name)               \
	FIELD(ce_parent)             \
	FIELD(ce_properties_info)    \
	FIELD(type_indirect)         \
	FIELD(packed_slot_size)      \
	FIELD(resource_pointer)

// Of one thread's interpreter.
struct rule_places {
	uint64_t executor_globals;
	uint64_t sapi_globals;    // or 0
	uint64_t fastcgi_request; // of the pointer to it; 0 under another SAPI
#define DECLARE_FIELD(name) uint32_t name;
	RULE_LAYOUT(DECLARE_FIELD)
#undef DECLARE_FIELD
	uint16_t offsets[RULE_MAX_OFFSETS];
};

enum found_type {
	FOUND_MATCH, // the values that follow are this one's
	FOUND_TEXT,
	FOUND_INTEGER,
	FOUND_DOUBLE,
	FOUND_OBJECT,
	FOUND_FIXED, // the rules have its text
	FOUND_ARRAY, // a key and a value follow for each item
};

// A text follows its item, padded to a multiple of 8 bytes.
struct found_item {
	uint16_t type;
	uint16_t source; // the step, or a match's binding
	uint32_t len;
	uint64_t number;   // a match's frame
	uint64_t identity; // of a match, or an object's handle
};

struct rule_frame {
	uint64_t addr;
	uint32_t index; // for machine_frame_addr()
	uint16_t binding;
	uint16_t is_user;
};

enum {
	FRAME_IS_GENERATOR = 1, // in place of its address
};

// Where a step has found its property. PHP frees no class before the request ends.
struct known_property {
	uint64_t request_key;
	uint64_t class;
	uint32_t step;
	uint32_t offset;
};

// The host sets `places`, and lists the frames between rule_machine_begin() and _run().
struct rule_machine {
	struct rule_places places;
	struct rule_frame frames[RULE_MAX_FRAMES]; // innermost first
	uint32_t frame_count;
	uint32_t hook_count;
	uint8_t has_own_run;
	// The host may set these after rule_machine_begin().
	uint8_t is_served;    // the SAPI has a request
	uint8_t is_routed;    // an earlier sample of that has given its route
	uint64_t request_key; // unless 0, no other thread or request has it

	uint8_t has_route; // the outermost route's row has a value
	uint32_t found_size;
	uint8_t is_incomplete;
	struct rule_frame call_frame;
	uint8_t call_rank;    // of the best call so far
	uint8_t has_target;   // that call has a value that was read from PHP
	uint8_t sought_slot;  // an offset that was missed, or 0
	uint64_t sought_base; // the struct that it is of

	struct rule_frame frame;
	uint32_t next_frame;
	uint32_t binding;
	uint32_t step;
	uint32_t row_start;
	uint32_t value_start;
	uint32_t loop_step;
	uint32_t loops;
	uint32_t uri_list; // where in a FastCGI request it was last found
	uint64_t loop_element;
	uint8_t has_read_value;
	uint8_t lacks_value;

	struct known_property properties[RULE_KNOWN_PROPERTIES];

	// Room for reads: a BPF program has little stack.
	struct php_zval value;
	struct php_object object;
	struct php_array table;
	struct php_bucket bucket;
	struct php_string string;
	uint64_t word;
	uint64_t name[RULE_MAX_NAME / 8 + 2];
	uint64_t stack_words[RULE_CALL_IDENTITY_BYTES / 8 + 8];

	// Room for a record's head, for a host that sends what was found.
	uint64_t head[2];
	uint64_t found[(RULE_MAX_FOUND + sizeof(struct found_item) + RULE_MAX_TEXT) / 8 + 1];
};
