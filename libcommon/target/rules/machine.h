// Runs the rules on the frames of one stack. The same code serves a reader from outside and a BPF
// program, so both find the same. From one run to the next it remembers only where a class keeps a
// property, and that within one request, so no value can be stale.
//
// It is written for the verifier of Linux 5.10: a function that is not inline takes only numbers,
// and each loop has a small bound. Its host defines these first:
//
//     MACHINE_FUNCTION, MACHINE_INLINE, MACHINE_BOUND(variable)
//     machine_handle, machine_of(handle), machine_program(machine)
//     machine_copy(machine, into, size, addr)        whether all was read
//     machine_copy_text(machine, into, size, addr)   the size with its NUL, or less than 1
//     machine_frame_addr(handle, index)              0 at a fiber's base and past the last frame
//     MACHINE_MAX_CHAIN, MACHINE_MAX_VARIABLES, MACHINE_MAX_ANCESTORS
#pragma once

#include "libcommon/target/fastcgi_abi.h"
#include "libcommon/target/rules/program.h"

enum {
	// Types of the value in hand, beside PHP's own.
	VALUE_C_POINTER = 0xf0,
	VALUE_C_TEXT,
	MAX_STEPS_OF_A_RUN = 2 * RULE_MAX_ROW_STEPS,
	MAX_ROWS_OF_A_STACK = RULE_MAX_ROWS_OF_A_FUNCTION * RULE_MAX_FRAMES,
	MAX_STRUCT_BEFORE_OBJECT = 4096,
	MAX_PROPERTY_OFFSET = 1 << 20,
	MAX_LIKE_PARAMETERS = 4,
	MAX_CALLERS = 48,
	MAX_FRAME_SIZE = 64 * 1024,
	LIST_ELEMENT_DATA = 16, // in a zend_llist_element, which begins with the next one
};

// "REQUEST_URI", as two words.
#define URI_NAME_START 0x5f54534555514552ULL
#define URI_NAME_END 0x495255ULL

MACHINE_INLINE bool machine_give_up(struct rule_machine *m)
{
	m->is_incomplete = m->lacks_value = true;
	return false;
}

// Memory that PHP points to and that cannot be read may only be out of a BPF program's reach.
MACHINE_INLINE bool machine_read(struct rule_machine *m, void *into, uint64_t size, uint64_t addr)
{
	return machine_copy(m, into, size, addr) || machine_give_up(m);
}

// 0 if it cannot be read.
MACHINE_INLINE uint64_t machine_word(struct rule_machine *m, uint64_t addr)
{
	return machine_read(m, &m->word, sizeof(m->word), addr) ? m->word : 0;
}

MACHINE_INLINE uint32_t machine_half_word(struct rule_machine *m, uint64_t addr)
{
	return machine_read(m, &m->word, sizeof(uint32_t), addr) ? (uint32_t)m->word : 0;
}

MACHINE_INLINE bool machine_hold(struct rule_machine *m, uint8_t type, uint64_t value)
{
	m->value.type = type;
	m->value.value = value;
	return value != 0;
}

MACHINE_INLINE const struct rule_step *machine_step(const struct rule_machine *m)
{
	const struct rule_program *program = machine_program(m);
	uint64_t index = m->step;
	MACHINE_BOUND(index);
	return program ? &program->steps[index % RULE_MAX_STEPS] : NULL;
}

// Follows the value in hand to what it stands for. Returns whether that is set.
MACHINE_INLINE bool machine_resolve(struct rule_machine *m)
{
	struct php_zval *value = &m->value;
	if (value->type == m->places.type_indirect &&
	    !machine_read(m, value, sizeof(*value), value->value))
		return false;
	if (value->type == PHP_TYPE_REFERENCE &&
	    !machine_read(m, value, sizeof(*value), value->value + sizeof(struct php_gc)))
		return false;
	return value->type != PHP_TYPE_UNDEF;
}

MACHINE_FUNCTION int machine_load(machine_handle handle, uint64_t addr)
{
	struct rule_machine *m = machine_of(handle);
	return m && machine_read(m, &m->value, sizeof(m->value), addr) && machine_resolve(m);
}

// Whether the string is the step's name, but for case.
MACHINE_FUNCTION int machine_is_name(machine_handle handle, uint64_t string)
{
	struct rule_machine *m = machine_of(handle);
	const struct rule_step *step = m ? machine_step(m) : NULL;
	if (!step || !string || !machine_read(m, &m->string, sizeof(m->string), string))
		return false;
	uint64_t len = m->string.len;
	MACHINE_BOUND(len);
	if (len > RULE_MAX_NAME || m->string.len != step->operand)
		return false;
	m->name[len / sizeof(uint64_t)] = 0;
	if (!machine_read(m, m->name, len, string + sizeof(m->string)))
		return false;
	const uint64_t end = *(volatile uint64_t *)&m->string.len;
	uint64_t key = 0;
	for (uint64_t i = 0; i < RULE_MAX_NAME / sizeof(uint64_t) && i * sizeof(uint64_t) < end;
	     i++)
		key = rule_key_add(key, m->name[i]);
	return key == step->name_key;
}

// Takes the entry for the step's name or index, as it is stored.
MACHINE_FUNCTION int machine_find_entry(machine_handle handle, uint64_t table)
{
	struct rule_machine *m = machine_of(handle);
	const struct rule_step *step = m ? machine_step(m) : NULL;
	if (!step || !table || !machine_read(m, &m->table, sizeof(m->table), table) ||
	    !m->table.used)
		return false;
	if (m->table.flags & PHP_ARRAY_PACKED)
		return step->op == STEP_INDEX && step->php_hash < m->table.used &&
		       machine_read(m, &m->value, sizeof(m->value),
		                    m->table.data + step->php_hash * m->places.packed_slot_size);

	// The heads of the chains lie before the slots.
	const uint32_t heads_back = -((uint32_t)step->php_hash | m->table.table_mask);
	m->bucket.value.u2 = machine_half_word(m, m->table.data - heads_back * sizeof(uint32_t));
	for (int i = 0; i < MACHINE_MAX_CHAIN; i++) {
		if (m->bucket.value.u2 >= m->table.used ||
		    !machine_read(m, &m->bucket, sizeof(m->bucket),
		                  m->table.data + m->bucket.value.u2 * sizeof(m->bucket)))
			return false;
		if (m->bucket.hash == step->php_hash &&
		    (step->op == STEP_INDEX ? !m->bucket.key
		                            : machine_is_name(handle, m->bucket.key))) {
			m->value = m->bucket.value;
			return true;
		}
	}
	return machine_give_up(m);
}

MACHINE_INLINE bool machine_read_object(struct rule_machine *m)
{
	return m->value.type == PHP_TYPE_OBJECT &&
	       machine_read(m, &m->object, sizeof(m->object), m->value.value);
}

MACHINE_INLINE struct known_property *machine_known_property(struct rule_machine *m)
{
	uint64_t index = m->step;
	MACHINE_BOUND(index);
	return &m->properties[index % RULE_KNOWN_PROPERTIES];
}

// A parent's private properties may be listed only there.
MACHINE_FUNCTION int machine_find_property(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	if (!m || !machine_read_object(m))
		return false;
	const uint64_t object = m->value.value;
	struct known_property *known = machine_known_property(m);
	if (m->request_key && known->request_key == m->request_key &&
	    known->class == m->object.class && known->step == m->step)
		return machine_load(handle, object + known->offset);
	*known = (struct known_property){.class = m->object.class, .step = m->step};
	for (int i = 0; i < MACHINE_MAX_ANCESTORS; i++) {
		if (!m->object.class)
			return machine_find_entry(handle, m->object.properties) &&
			       machine_resolve(m);
		if (machine_find_entry(handle, m->object.class + m->places.ce_properties_info)) {
			// The start of a struct php_property_info.
			const uint64_t info = machine_word(m, m->value.value);
			const uint32_t offset = (uint32_t)info, flags = (uint32_t)(info >> 32);
			if (flags & m->places.acc_static || offset < sizeof(m->object) ||
			    offset >= MAX_PROPERTY_OFFSET)
				return false;
			known->offset = offset;
			// What could not be read may have been a nearer class's own property.
			known->request_key = m->lacks_value ? 0 : m->request_key;
			return machine_load(handle, object + offset);
		}
		m->object.class = machine_word(m, m->object.class + m->places.ce_parent);
	}
	return machine_give_up(m);
}

MACHINE_FUNCTION int machine_is_instance(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	if (!m || !machine_read_object(m))
		return false;
	for (int i = 0; i < MACHINE_MAX_ANCESTORS; i++) {
		if (!m->object.class)
			return false;
		if (machine_is_name(handle, machine_word(m, m->object.class + m->places.ce_name)))
			return true;
		m->object.class = machine_word(m, m->object.class + m->places.ce_parent);
	}
	return machine_give_up(m);
}

// That zval has the object, the call's flags with its type, and the number of arguments.
MACHINE_INLINE bool machine_read_this(struct rule_machine *m)
{
	return machine_read(m, &m->value, sizeof(m->value), m->frame.addr + m->places.ex_this);
}

MACHINE_INLINE uint64_t machine_slot_addr(const struct rule_machine *m, uint64_t index)
{
	return m->frame.addr + m->places.ex_slots + index * sizeof(struct php_zval);
}

MACHINE_FUNCTION int machine_find_local(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	const struct rule_step *step = m ? machine_step(m) : NULL;
	if (!step || !m->frame.is_user)
		return false;
	// An included file takes its includer's variables over, and leaves old values in the slots.
	const uint64_t info = m->frame.addr + m->places.ex_this + offsetof(struct php_zval, type);
	const uint32_t flag = m->places.call_has_symbol_table;
	const uint64_t table = !flag || machine_half_word(m, info) & flag
	                               ? machine_word(m, m->frame.addr + m->places.ex_symbol_table)
	                               : 0;
	if (table)
		return machine_find_entry(handle, table) && machine_resolve(m);

	const uint64_t function = machine_word(m, m->frame.addr + m->places.ex_func);
	const uint64_t count = machine_half_word(m, function + m->places.fn_variable_count);
	const uint64_t names = machine_word(m, function + m->places.fn_variable_names);
	for (uint64_t i = 0; i < MACHINE_MAX_VARIABLES; i++) {
		if (i >= count)
			return false;
		if (machine_is_name(handle, machine_word(m, names + i * sizeof(uint64_t))) &&
		    m->string.hash == step->php_hash)
			return machine_load(handle, machine_slot_addr(m, i));
	}
	return machine_give_up(m);
}

// Those that a user's function does not declare lie elsewhere.
MACHINE_INLINE bool machine_has_argument(struct rule_machine *m, uint32_t index)
{
	if (!machine_read_this(m) || index >= m->value.u2)
		return false;
	if (!m->frame.is_user)
		return true;
	const uint64_t function = machine_word(m, m->frame.addr + m->places.ex_func);
	return index < machine_half_word(m, function + m->places.fn_arg_count);
}

// Holds the text of REQUEST_URI, if the list at that place has it.
MACHINE_FUNCTION int machine_find_uri_in_list(machine_handle handle, uint64_t list)
{
	struct rule_machine *m = machine_of(handle);
	if (!m)
		return false;
	struct fastcgi_parameter *parameter = (void *)(m->name + 2);
	if (!machine_copy(m, &parameter->next_with_hash, sizeof(uint64_t), list))
		return false;
	for (int i = 0; i < MAX_LIKE_PARAMETERS; i++) {
		m->name[1] = 0;
		if (!parameter->next_with_hash ||
		    !machine_copy(m, parameter, sizeof(*parameter), parameter->next_with_hash))
			return false;
		if (parameter->name_len == sizeof("REQUEST_URI") - 1 &&
		    machine_copy(m, m->name, sizeof("REQUEST_URI") - 1, parameter->name) &&
		    m->name[0] == URI_NAME_START && m->name[1] == URI_NAME_END)
			return machine_hold(m, VALUE_C_TEXT, parameter->value);
	}
	return false;
}

// The hash table's place depends on the build, so each that it can have is tried.
MACHINE_FUNCTION int machine_find_fastcgi_uri(machine_handle handle, uint64_t request)
{
	struct rule_machine *m = machine_of(handle);
	if (!m || !request)
		return false;
	if (m->uri_list && machine_find_uri_in_list(handle, request + m->uri_list))
		return true;
	for (uint32_t i = 0; i < LIST_CANDIDATES; i++) {
		const uint32_t list = LIST_EARLIEST -
		                      (HASH_LISTS - URI_HASH_LIST - i) * (uint32_t)sizeof(uint64_t);
		if (machine_find_uri_in_list(handle, request + list)) {
			m->uri_list = list;
			return true;
		}
	}
	return false;
}

// An extension's struct ends with its object, and the object's handlers begin with its offset.
MACHINE_INLINE bool machine_find_struct(struct rule_machine *m)
{
	const uint64_t addr = m->value.value;
	if (m->value.type == PHP_TYPE_RESOURCE)
		return machine_hold(m, VALUE_C_POINTER,
		                    machine_word(m, addr + m->places.resource_pointer));
	const uint32_t offset =
		machine_read_object(m) ? machine_half_word(m, m->object.handlers) : 0;
	return offset > 0 && offset < MAX_STRUCT_BEFORE_OBJECT &&
	       machine_hold(m, VALUE_C_POINTER, addr - offset);
}

MACHINE_INLINE bool machine_follow_pointer(struct rule_machine *m, const struct rule_step *step)
{
	uint64_t slot = step->offset_slot;
	MACHINE_BOUND(slot);
	const uint16_t offset = slot ? m->places.offsets[slot % RULE_MAX_OFFSETS] : step->operand;
	if (m->value.type != VALUE_C_POINTER || offset == RULE_OFFSET_UNKNOWN)
		return false;
	if (offset != RULE_OFFSET_SOUGHT)
		return machine_hold(m, VALUE_C_POINTER, machine_word(m, m->value.value + offset));
	m->sought_slot = (uint8_t)slot;
	m->sought_base = m->value.value;
	return machine_give_up(m);
}

// NULL if there is no room. It counts once `found_size` has moved past it.
MACHINE_INLINE struct found_item *machine_new_item(struct rule_machine *m, enum found_type type)
{
	uint64_t at = m->found_size;
	MACHINE_BOUND(at);
	if (at >= RULE_MAX_FOUND)
		return NULL;
	struct found_item *item = (void *)&m->found[at / sizeof(uint64_t)];
	*item = (struct found_item){(uint16_t)type, (uint16_t)m->step, 0, 0, 0};
	return item;
}

MACHINE_INLINE bool machine_keep_item(struct rule_machine *m, const struct found_item *item)
{
	m->found_size += (uint32_t)sizeof(*item) + (item->len + 7) / 8 * 8;
	return true;
}

MACHINE_INLINE bool machine_give_mark(struct rule_machine *m, enum found_type type)
{
	const struct found_item *item = machine_new_item(m, type);
	return item && machine_keep_item(m, item);
}

// Gives the value in hand, unless it is of a type that has no text.
MACHINE_FUNCTION int machine_give(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	struct found_item *item = m ? machine_new_item(m, FOUND_TEXT) : NULL;
	if (!item)
		return false;
	item->number = m->value.value;
	if (m->value.type == PHP_TYPE_STRING) {
		if (!machine_read(m, &m->string, sizeof(m->string), m->value.value) ||
		    (m->string.gc.type_info & PHP_GC_TYPE_MASK) != PHP_TYPE_STRING)
			return false;
		uint64_t len = m->string.len;
		MACHINE_BOUND(len);
		if (len > RULE_MAX_TEXT)
			len = RULE_MAX_TEXT;
		item->len = (uint32_t)len;
		if (!machine_read(m, item + 1, len, m->value.value + sizeof(m->string)))
			return false;
	} else if (m->value.type == VALUE_C_TEXT) {
		const long size = machine_copy_text(m, item + 1, RULE_MAX_TEXT + 1, m->value.value);
		if (size < 1)
			return machine_give_up(m);
		item->len = (uint32_t)size - 1;
	} else if (m->value.type == PHP_TYPE_LONG || m->value.type == PHP_TYPE_DOUBLE) {
		item->type = m->value.type == PHP_TYPE_LONG ? FOUND_INTEGER : FOUND_DOUBLE;
	} else if (machine_read_object(m)) {
		item->type = FOUND_OBJECT;
		item->identity = m->object.handle;
	} else {
		return false;
	}
	return machine_keep_item(m, item);
}

MACHINE_FUNCTION int machine_give_array_item(machine_handle handle, uint64_t index)
{
	struct rule_machine *m = machine_of(handle);
	if (!m)
		return false;
	const bool is_packed = m->table.flags & PHP_ARRAY_PACKED;
	const uint64_t size = is_packed ? m->places.packed_slot_size : sizeof(m->bucket);
	m->bucket.hash = index;
	m->bucket.key = 0;
	if (!machine_read(m, &m->bucket, is_packed ? sizeof(m->bucket.value) : sizeof(m->bucket),
	                  m->table.data + index * size))
		return false;
	if (m->bucket.value.type == PHP_TYPE_UNDEF)
		return true;
	machine_hold(m, m->bucket.key ? PHP_TYPE_STRING : PHP_TYPE_LONG,
	             m->bucket.key ? m->bucket.key : m->bucket.hash);
	if (!machine_give(handle))
		return false;
	m->value = m->bucket.value;
	return (machine_resolve(m) && m->value.type != PHP_TYPE_OBJECT && machine_give(handle)) ||
	       machine_give_mark(m, FOUND_FIXED);
}

MACHINE_FUNCTION int machine_give_array(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	if (!m || !machine_read(m, &m->table, sizeof(m->table), m->value.value) ||
	    !machine_give_mark(m, FOUND_ARRAY))
		return false;
	for (uint64_t i = 0; i < RULE_MAX_ITEMS && i < m->table.used; i++)
		if (!machine_give_array_item(handle, i))
			return false;
	return true;
}

// Holds the zval in an element of a zend_llist, and has the steps after `loop_step` work on it.
MACHINE_INLINE bool machine_enter_element(machine_handle handle, struct rule_machine *m,
                                          uint64_t element)
{
	m->loop_element = element;
	m->step = m->loop_step;
	return m->loops++ < RULE_MAX_ITEMS && machine_load(handle, element + LIST_ELEMENT_DATA);
}

MACHINE_INLINE bool machine_end_term(machine_handle handle, struct rule_machine *m,
                                     const struct rule_step *step)
{
	const uint8_t type = m->value.type;
	if ((type == PHP_TYPE_OBJECT && step->operand != GIVES_OBJECT) ||
	    (type == PHP_TYPE_ARRAY ? step->operand != GIVES_ARRAY || !machine_give_array(handle)
	                            : !machine_give(handle)))
		return false;
	m->has_read_value = true;
	const uint64_t next = m->loop_element ? machine_word(m, m->loop_element) : 0;
	m->loop_element = 0;
	return !next || machine_enter_element(handle, m, next);
}

MACHINE_INLINE bool machine_take(machine_handle handle, struct rule_machine *m,
                                 const struct rule_step *step)
{
	const uint8_t type = m->value.type;
	const uint64_t value = m->value.value;
	switch (step->op) {
	case STEP_BEGIN:
		m->value_start = m->found_size;
		m->loop_element = 0;
		return true;
	case STEP_JUMP:
		m->step = step->operand - 1U;
		return true;
	case STEP_THIS:
		return machine_read_this(m) && m->value.type == PHP_TYPE_OBJECT && m->value.value;
	case STEP_ARGUMENT:
		return machine_has_argument(m, step->operand) &&
		       machine_load(handle, machine_slot_addr(m, step->operand));
	case STEP_LOCAL:
		return machine_find_local(handle);
	case STEP_GLOBALS:
		return machine_hold(m, PHP_TYPE_ARRAY,
		                    m->places.executor_globals + m->places.eg_symbol_table);
	case STEP_SAPI:
		return machine_hold(m, VALUE_C_POINTER, m->places.sapi_globals);
	case STEP_FASTCGI_URI:
		return m->places.fastcgi_request &&
		       machine_find_fastcgi_uri(handle, machine_word(m, m->places.fastcgi_request));
	case STEP_PROPERTY:
		return machine_find_property(handle);
	case STEP_KEY:
	case STEP_INDEX:
		return type == PHP_TYPE_ARRAY && machine_find_entry(handle, value) &&
		       machine_resolve(m);
	case STEP_INSTANCE_OF:
		return machine_is_instance(handle);
	case STEP_CLASS:
		return machine_read_object(m) &&
		       machine_hold(m, PHP_TYPE_STRING,
		                    machine_word(m, m->object.class + m->places.ce_name));
	case STEP_STRUCT:
		return machine_find_struct(m);
	case STEP_POINTER:
		return machine_follow_pointer(m, step);
	case STEP_EACH:
		m->loop_step = m->step;
		m->loops = 0;
		return type == VALUE_C_POINTER && machine_enter_element(handle, m, value);
	case STEP_AS_STRING:
		return type == VALUE_C_POINTER && machine_hold(m, PHP_TYPE_STRING, value);
	case STEP_AS_TEXT:
		return type == VALUE_C_POINTER && machine_hold(m, VALUE_C_TEXT, value);
	case STEP_GIVE:
		return machine_end_term(handle, m, step);
	case STEP_GIVE_FIXED:
		return machine_give_mark(m, FOUND_FIXED);
	default:
		return type > PHP_TYPE_FALSE;
	}
}

// Returns whether the row goes on.
MACHINE_FUNCTION int machine_take_step(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	const struct rule_step *step = m ? machine_step(m) : NULL;
	if (!step || step->op == STEP_END || step->op == STEP_NO_MATCH)
		return false;
	// What lies further on, or in a later alternative, is no stand-in for what was not read.
	if (machine_take(handle, m, step) && !m->lacks_value) {
		m->step++;
	} else {
		m->found_size = m->value_start;
		m->step = step->on_failure;
	}
	return true;
}

// A call's result may be begun at any time in it, in a slot of its caller. Returns that address.
MACHINE_INLINE uint64_t machine_result_addr(struct rule_machine *m)
{
	const uint64_t caller = machine_word(m, m->frame.addr + m->places.ex_prev);
	const uint64_t op = caller ? machine_word(m, caller + m->places.ex_opline) : 0;
	m->word = 0;
	// A built-in that calls has no instruction.
	if (op)
		machine_copy(m, &m->word, sizeof(uint32_t), op + offsetof(struct php_op, result));
	return caller + m->word;
}

// How many bytes under the frame are its callers', up to `wanted`. A generator's frame lies among
// other things, and a fiber has a stack of its own.
MACHINE_FUNCTION uint64_t machine_measure_callers(machine_handle handle, uint64_t wanted)
{
	struct rule_machine *m = machine_of(handle);
	if (!m)
		return 0;
	m->word = 0;
	for (uint32_t i = 1; i <= MAX_CALLERS && m->word < wanted; i++) {
		const uint64_t addr = machine_frame_addr(handle, m->frame.index + i);
		const uint64_t distance = m->frame.addr - addr;
		if (addr == FRAME_IS_GENERATOR)
			continue;
		if (distance <= m->word || distance - m->word > MAX_FRAME_SIZE)
			break;
		m->word = distance;
	}
	return m->word < wanted ? m->word / 8 * 8 : wanted;
}

MACHINE_INLINE uint64_t machine_stir(uint64_t hash, const uint64_t *words)
{
	hash = (hash + words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xd6e8feb86659fd93) ^
	       (words[2] * 0xc2b2ae3d27d4eb4f + words[3] * 0x165667b19e3779f9);
	return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
}

// While a function runs, its callers' variables and temporaries stay as they are, and between two
// turns of a loop some of them change. Never 0.
MACHINE_FUNCTION uint64_t machine_identify(machine_handle handle, uint64_t wanted)
{
	struct rule_machine *m = machine_of(handle);
	if (!m)
		return 1;
	uint64_t size = machine_measure_callers(handle, wanted);
	MACHINE_BOUND(size);
	if (size > RULE_CALL_IDENTITY_BYTES)
		return 1;
	uint64_t *words = m->stack_words;
	__builtin_memset(words + size / 8, 0, 8 * sizeof(*words));
	if (!machine_read(m, words, size, m->frame.addr - size))
		return 1;
	uint64_t result = m->frame.is_user ? size : machine_result_addr(m) - (m->frame.addr - size);
	MACHINE_BOUND(result);
	if (result < RULE_CALL_IDENTITY_BYTES)
		words[result / 8] = words[result / 8 + 1] = 0;

	m->word = size / 8;
	const uint64_t count = *(volatile uint64_t *)&m->word;
	uint64_t even = m->frame.addr, odd = 0;
	for (uint64_t i = 0; i < RULE_CALL_IDENTITY_BYTES / 8 && i < count; i += 8) {
		even = machine_stir(even, words + i);
		odd = machine_stir(odd, words + i + 4);
	}
	return (even * 3 + odd) | 1;
}

MACHINE_INLINE const struct rule_binding *machine_binding(const struct rule_machine *m)
{
	const struct rule_program *program = machine_program(m);
	uint64_t index = m->binding;
	MACHINE_BOUND(index);
	return program ? &program->bindings[index % RULE_MAX_BINDINGS] : NULL;
}

// Of the calls, the innermost counts, unless it is only a means of an outer one. Within a server's
// request, a framework's own requests and jobs are only parts of it, and its route is needed once.
MACHINE_INLINE bool machine_is_needless(const struct rule_machine *m,
                                        const struct rule_binding *binding)
{
	if (binding->rank != RANK_NO_CALL)
		return binding->rank <= m->call_rank;
	return m->is_served && !m->has_own_run &&
	       (binding->role == ROLE_ROUTE
	                ? m->is_routed
	                : binding->role == ROLE_FRAMEWORK_RUN && m->frame.is_user);
}

MACHINE_FUNCTION int machine_run_row(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	const struct rule_binding *binding = m ? machine_binding(m) : NULL;
	if (!binding || machine_is_needless(m, binding))
		return false;
	struct found_item *match = machine_new_item(m, FOUND_MATCH);
	if (!match)
		return false;
	match->source = (uint16_t)m->binding;
	match->number = m->frame.addr;
	m->row_start = m->found_size;
	machine_keep_item(m, match);
	m->step = binding->first_step;
	m->lacks_value = m->has_read_value = false;
	for (int i = 0; i < MAX_STEPS_OF_A_RUN; i++)
		if (!machine_take_step(handle))
			break;

	const struct rule_step *last = machine_step(m);
	if (!last || last->op != STEP_END) {
		m->found_size = m->row_start;
		return false;
	}
	if (binding->identity_bytes)
		match->identity = machine_identify(handle, binding->identity_bytes);
	if (binding->role == ROLE_ROUTE)
		m->has_route = m->found_size - m->row_start > sizeof(*match);
	if (binding->rank != RANK_NO_CALL) {
		m->call_frame = m->frame;
		m->call_rank = binding->rank;
		m->has_target = binding->rank == RANK_CALL || m->has_read_value;
	}
	return true;
}

// Returns whether there are more.
MACHINE_FUNCTION int machine_run_next_row(machine_handle handle)
{
	struct rule_machine *m = machine_of(handle);
	if (!m)
		return false;
	if (!m->binding) {
		uint64_t index = m->next_frame++;
		MACHINE_BOUND(index);
		if (index >= m->frame_count)
			return false;
		m->frame = m->frames[index % RULE_MAX_FRAMES];
		m->binding = m->frame.binding;
	}
	machine_run_row(handle);
	const struct rule_binding *binding = machine_binding(m);
	m->binding = binding ? binding->next : 0;
	return true;
}

MACHINE_INLINE void machine_begin(struct rule_machine *m)
{
	m->frame_count = m->hook_count = m->found_size = m->next_frame = m->binding = 0;
	m->is_incomplete = m->has_target = false;
	m->has_own_run = m->is_served = m->is_routed = m->has_route = false;
	m->call_rank = RANK_NO_CALL;
	m->sought_slot = 0;
	m->request_key = 0;
}

// Innermost first. The request's own row has no frame.
MACHINE_INLINE void machine_add_frame(struct rule_machine *m, struct rule_frame frame)
{
	m->binding = frame.binding;
	const struct rule_binding *binding = machine_binding(m);
	m->binding = 0;
	uint64_t count = m->frame_count;
	MACHINE_BOUND(count);
	if (!binding || count >= RULE_MAX_FRAMES ||
	    (binding->is_hook && m->hook_count++ >= RULE_MAX_HOOKS))
		return;
	m->frames[count] = frame;
	m->frame_count++;
	m->has_own_run |= binding->has_own_run;
}

MACHINE_INLINE void machine_run(machine_handle handle)
{
	for (int i = 0; i < MAX_ROWS_OF_A_STACK; i++)
		if (!machine_run_next_row(handle))
			break;
}
