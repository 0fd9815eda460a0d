#include "libcommon/zend/stack/collector.h"

#include "libcommon/zend/accessor.h"
#include "libcommon/zend/layout/abi.h"
#include "libcommon/zend/threads.h"

// A byte each, from the layout's gc_flags on. Before 7.3 there is no FLAG_PROTECTED.
enum collector_flag {
	FLAG_ENABLED,
	FLAG_ACTIVE,
	FLAG_PROTECTED,
	FLAG_COUNT,
};

// Private to the collector, and the same from 7.3 on.
enum {
	// In the type_info of a counted value: its place in the buffer, or 0, and then its colour.
	INFO_PLACE_MASK = 0x3ffffc00,
	INFO_COLOUR_SHIFT = 30,
	COLOUR_NOT_YET_TRACED = 3,
	// An entry of the buffer is a pointer. These bits are 0 unless it is unused or garbage.
	ENTRY_TAG_MASK = 3,
	FIRST_ENTRY = 1,
};

// These follow the flags and the buffer's address.
struct collector_counters {
	uint32_t unused;
	uint32_t first_unused;
	uint32_t threshold;
	uint32_t buffer_size;
	uint32_t roots;
	uint32_t runs;
	uint32_t collected;
};

// The thread's block of globals that a variable names: by its offset from 7.4 on, and before that
// by its number. Or 0.
static remote_addr block_named_by(const struct interpreter *php, remote_addr variable)
{
	if (!php->tsrm.executor_offset)
		return thread_globals(php, variable);
	const remote_addr block = php->tsrm.record + space_read_pointer(php->space, variable);
	return thread_has_globals(php->space, php->tsrm.record, block) ? block : 0;
}

static remote_addr find_in_thread(const struct interpreter *php,
                                  const struct accessor_loads *enabled,
                                  const struct accessor_loads *protected)
{
	for (size_t i = 0; i < MIN(enabled->word_count, protected->word_count); i++) {
		const remote_addr variable = enabled->words[i];
		const remote_addr block =
			variable == protected->words[i] ? block_named_by(php, variable) : 0;
		if (block)
			return block;
	}
	return 0;
}

static struct accessor_loads read_accessor(struct space *space, remote_addr addr,
                                           enum instruction_set set)
{
	char code[ACCESSOR_MAX_CODE];
	struct span span = {addr, code, sizeof(code), 0};
	space_read_spans(space, &span, 1);
	return accessor_decode(set, (struct str){code, span.got}, addr);
}

// The two functions must agree.
static remote_addr find_by_accessors(const struct interpreter *php, enum instruction_set set)
{
	const struct accessor_loads enabled = read_accessor(php->space, php->gc.enabled_code, set);
	const struct accessor_loads protected =
		read_accessor(php->space, php->gc.protected_code, set);
	if (php->is_thread_safe)
		return find_in_thread(php, &enabled, &protected);
	return enabled.first_byte && protected.first_byte == enabled.first_byte + FLAG_PROTECTED
	               ? enabled.first_byte - php->layout->gc_flags
	               : 0;
}

static bool fits_live_data(const struct interpreter *php, remote_addr globals)
{
	const struct layout *layout = php->layout;
	struct collector_state state;
	if (!globals || globals % sizeof(remote_addr) != 0 ||
	    !space_read(php->space, globals, &state, sizeof(state)))
		return false;
	for (uint32_t i = 0; i < FLAG_COUNT; i++)
		if (state.bytes[layout->gc_flags + i] > 1)
			return false;
	const remote_addr buffer = field_u64(state.bytes, layout->gc_buffer);
	remote_addr entry;
	return !buffer || space_read(php->space, buffer, &entry, sizeof(entry));
}

remote_addr collector_find(const struct interpreter *php)
{
	if (!php->gc.enabled_code || !php->gc.protected_code) {
		const remote_addr exported = php->is_thread_safe
		                                     ? thread_globals(php, php->gc.globals_id)
		                                     : php->gc.globals;
		return fits_live_data(php, exported) ? exported : 0;
	}
	for (enum instruction_set set = 0; set < INSTRUCTION_SET_COUNT; set++) {
		const remote_addr globals = find_by_accessors(php, set);
		if (fits_live_data(php, globals))
			return globals;
	}
	return 0;
}

uint32_t collector_active_offset(const struct layout *layout)
{
	return layout->gc_flags + FLAG_ACTIVE;
}

bool collector_is_running(const struct layout *layout, const struct collector_state *state)
{
	return state->bytes[collector_active_offset(layout)] &&
	       (layout->gc_given_up == LAYOUT_ABSENT || !state->bytes[layout->gc_given_up]);
}

// Tracing colours the first root before anything else. It ends by dropping the roots that are in
// use and tagging the rest, and only then are destructors called.
static bool is_tracing(struct space *space, remote_addr first_entry)
{
	struct php_gc root;
	return !(first_entry & ENTRY_TAG_MASK) &&
	       space_read(space, first_entry, &root, sizeof(root)) &&
	       root.type_info >> INFO_COLOUR_SHIFT != COLOUR_NOT_YET_TRACED;
}

// Once tracing is over, an object that was in use when it began has left the buffer.
bool collector_is_destroying(const struct interpreter *php, const struct collector_state *state,
                             remote_addr object)
{
	if (!php->layout->gc_active_in_destructors)
		return false;
	const remote_addr buffer = field_u64(state->bytes, php->layout->gc_buffer);
	struct php_gc header = {0};
	remote_addr first_entry = 0;
	struct span spans[] = {
		{object, &header, sizeof(header), 0},
		{buffer + FIRST_ENTRY * sizeof(first_entry), &first_entry, sizeof(first_entry), 0},
	};
	space_read_spans(php->space, spans, ARRAY_LENGTH(spans));
	return header.type_info & INFO_PLACE_MASK && !is_tracing(php->space, first_entry);
}

bool collector_read_status(const struct interpreter *php, remote_addr globals,
                           struct collector_status *status)
{
	const struct layout *layout = php->layout;
	const uint64_t offset =
		MAX(layout->gc_flags + sizeof(uint32_t), layout->gc_buffer + sizeof(remote_addr));
	struct collector_counters counters;
	uint8_t is_enabled;
	if (!fits_live_data(php, globals) ||
	    !space_read(php->space, globals + layout->gc_flags + FLAG_ENABLED, &is_enabled, 1) ||
	    !space_read(php->space, globals + offset, &counters, sizeof(counters)) ||
	    counters.roots > counters.buffer_size)
		return false;
	*status = (struct collector_status){is_enabled, counters.runs, counters.collected,
	                                    counters.roots, counters.threshold};
	return true;
}
