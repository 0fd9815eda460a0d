#include "libcommon/target/rules/reader.h"

#include "libcommon/space/prefetched.h"
#include "libcommon/target/rules/offset_search.h"
#include "libcommon/target/rules/table.h"

enum {
	CHECKED_BYTES = 256,
	CHECKED_ARGUMENTS = 3,
	MAX_FAILED_SEARCHES = 100,
};

// The machine is large, and a pool has many readers: each of our threads lends them one.
struct machine_host {
	struct rule_machine machine;
	const struct rule_program *program;
	struct space *space;
	const struct stack_reader *stack;
};

typedef struct machine_host *machine_handle;

#define MACHINE_FUNCTION static
#define MACHINE_INLINE static inline
#define MACHINE_BOUND(variable) (void)(variable)

enum {
	MACHINE_MAX_CHAIN = 1000,
	MACHINE_MAX_VARIABLES = 10000,
	MACHINE_MAX_ANCESTORS = 100,
};

static struct rule_machine *machine_of(machine_handle host)
{
	return &host->machine;
}

static const struct rule_program *machine_program(const struct rule_machine *machine)
{
	return ((const struct machine_host *)machine)->program;
}

static bool machine_copy(struct rule_machine *machine, void *into, uint64_t size, uint64_t addr)
{
	return space_read(((struct machine_host *)machine)->space, addr, into, size);
}

static long machine_copy_text(struct rule_machine *machine, void *into, uint64_t size,
                              uint64_t addr)
{
	return (long)space_read_text(((struct machine_host *)machine)->space, addr, into, size);
}

static uint64_t machine_frame_addr(machine_handle host, uint64_t index)
{
	if (index >= stack_reader_call_count(host->stack))
		return 0;
	const struct call_end call = stack_reader_call(host->stack, index);
	return call.frame->call_info & host->machine.places.call_generator ? FRAME_IS_GENERATOR
	       : call.site->function->is_nameless_built_in                 ? 0
	                                                                   : call.frame->addr;
}

#include "libcommon/target/rules/machine.h"

struct rule_reader {
	const struct rules *rules;
	const struct interpreter *php;
	struct space *space;
	struct rule_places places;
	uint32_t uri_list;
	uint32_t failed_searches[FIRST_DEFINED_OFFSET];

	// What the request's own row has found, which stays true while its stamp does.
	struct buffer request_found;
	uint64_t request;

	// Of the last copy.
	struct buffer found;
	bool is_incomplete;
	bool has_call_ended;
	size_t first_sound;
	struct rule_frame frames[RULE_MAX_FRAMES];
	size_t frame_count;

	struct sight_builder builder;
};

static bool serves_fastcgi(const struct interpreter *php)
{
	char name[16];
	const remote_addr addr = space_read_pointer(php->space, php->sapi_module);
	return space_read_text(php->space, addr, name, sizeof(name)) > 0 &&
	       str_ends_with(str_from(name), STR("fcgi"));
}

static uint16_t offset_for(const struct named_offset *offset, const struct layout *layout)
{
	const uint32_t version = 100 * layout->major + layout->minor;
	for (size_t i = 0; i < offset->range_count; i++)
		if (version >= offset->ranges[i].first_version &&
		    version <= offset->ranges[i].last_version)
			return offset->ranges[i].bytes;
	return RULE_OFFSET_UNKNOWN;
}

void rule_places_find(const struct rules *rules, const struct interpreter *php,
                      struct rule_places *places)
{
	const struct layout *layout = php->layout;
	places->executor_globals = php->executor_globals;
	places->sapi_globals = php->sapi_globals;
	if (php->sapi_globals && serves_fastcgi(php))
		places->fastcgi_request = php->sapi_globals + layout->sg_server_context;
#define COPY_FIELD(name) places->name = layout->name;
	RULE_LAYOUT(COPY_FIELD)
#undef COPY_FIELD
	// The method comes first in sapi_request_info, and then the query string.
	places->offsets[OFFSET_SAPI_METHOD] = (uint16_t)(layout->sg_query - sizeof(remote_addr));
	places->offsets[OFFSET_SAPI_URI] = (uint16_t)layout->sg_uri;
	places->offsets[OFFSET_CURL_URL] = places->offsets[OFFSET_SQLITE_SQL] = RULE_OFFSET_SOUGHT;
	for (size_t i = 0; i < rules->offset_count; i++)
		if (rules->offsets[i].range_count > 0)
			places->offsets[i] = offset_for(&rules->offsets[i], layout);
}

struct rule_reader *rule_reader_new(const struct rules *rules, const struct interpreter *php)
{
	struct rule_reader *reader = xcalloc(1, sizeof(*reader));
	reader->rules = rules;
	reader->php = php;
	reader->space = prefetched_space_open(php->space);
	rule_places_find(rules, php, &reader->places);
	return reader;
}

void rule_reader_free(struct rule_reader *reader)
{
	space_close(reader->space);
	buffer_free(&reader->request_found);
	buffer_free(&reader->found);
	sight_builder_free(&reader->builder);
	free(reader);
}

static void list_frames(const struct rules *rules, const struct stack_reader *stack,
                        struct rule_machine *machine)
{
	const size_t count = stack_reader_call_count(stack);
	struct rule_frame outermost = {0};
	const struct op_site *last_site = NULL;
	for (size_t i = 0; i < count; i++) {
		const struct call_end call = stack_reader_call(stack, i);
		const struct resolved_function *function = call.site->function;
		// The kernel keeps one of a run of like frames.
		if (!function->entry || call.frame->is_coroutine_base || call.site == last_site)
			continue;
		last_site = call.site;
		outermost =
			(struct rule_frame){call.frame->addr, (uint32_t)i,
		                            rules_find_binding(rules, function->entry->function),
		                            function->kind == FUNCTION_USER};
		if (outermost.binding)
			machine_add_frame(machine, outermost);
	}
	outermost.binding = rules->program.outermost_binding;
	if (outermost.addr && outermost.binding && stack_reader_is_whole_chain(stack))
		machine_add_frame(machine, outermost);
}

static uint64_t topic_of(uint16_t binding)
{
	return UINT64_C(1) << binding % 64;
}

// Of the rows that are likely to be run.
static uint64_t topics_of_frames(struct machine_host *host)
{
	struct rule_machine *machine = &host->machine;
	const struct rule_binding *bindings = host->program->bindings;
	uint64_t topics = 0;
	for (size_t i = 0; i < machine->frame_count; i++) {
		machine->frame = machine->frames[i];
		for (uint16_t at = machine->frame.binding; at; at = bindings[at].next)
			topics |= machine_is_needless(machine, &bindings[at]) ? 0 : topic_of(at);
	}
	return topics;
}

static void run(struct machine_host *host, struct buffer *found)
{
	struct rule_machine *machine = &host->machine;
	do {
		if (machine->binding || machine->next_frame < machine->frame_count)
			prefetched_space_set_topic(
				host->space,
				topic_of(machine->binding
			                         ? (uint16_t)machine->binding
			                         : machine->frames[machine->next_frame].binding));
	} while (machine_run_next_row(host));
	found->len = 0;
	buffer_add(found, machine->found, machine->found_size);
}

// Returns whether the offset that the machine missed is now known, or known not to be found.
static bool settle_offset(struct rule_reader *reader, const struct rule_machine *machine)
{
	const uint8_t slot = machine->sought_slot;
	const uint16_t offset = offset_search(reader->php->space, slot, machine->sought_base);
	if (offset == RULE_OFFSET_UNKNOWN && ++reader->failed_searches[slot] < MAX_FAILED_SEARCHES)
		return false;
	reader->places.offsets[slot] = offset;
	return true;
}

static void copy_request(struct rule_reader *reader, struct machine_host *host, uint64_t request)
{
	struct rule_machine *machine = &host->machine;
	machine_begin(machine);
	machine->uri_list = reader->uri_list;
	machine_add_frame(machine, (struct rule_frame){.binding = host->program->sapi_binding});
	run(host, &reader->request_found);
	reader->uri_list = machine->uri_list;
	// Elsewhere, $_SERVER may yet come to be.
	const bool is_settled = reader->places.fastcgi_request || machine->found_size == 0;
	reader->request = is_settled && !machine->is_incomplete ? request : 0;
}

// A frame's bytes outlast it, so PHP must also be in it or above it, unless it is on another stack.
static bool is_in_use(remote_addr frame, remote_addr innermost, struct region copied)
{
	return innermost && (innermost >= frame || innermost < copied.start);
}

// Whether the frame that the rows have seen is the stack's, and lasted until now. PHP stores a
// call's arguments after its function, so those that they saw may be of another call.
static bool is_still_there(const struct rule_reader *reader, const struct stack_reader *stack,
                           const struct rule_frame *frame)
{
	const struct interpreter *php = reader->php;
	const struct layout *layout = php->layout;
	const struct region copied = stack_reader_copied_memory(stack);
	const uint64_t offset = frame->addr - copied.start;
	const size_t below = offset < copied.size ? MIN(offset, CHECKED_BYTES) : 0;
	char seen[CHECKED_BYTES] = {0}, bytes[2 * CHECKED_BYTES] = {0};
	if (!space_read(reader->space, frame->addr, seen, layout->ex_slots))
		return false;
	const uint32_t count = field_u32(seen, layout->ex_this + offsetof(struct php_zval, u2));
	const size_t arguments =
		frame->is_user ? 0 : MIN(count, CHECKED_ARGUMENTS) * sizeof(struct php_zval);
	space_read(reader->space, frame->addr + layout->ex_slots, seen + layout->ex_slots,
	           arguments);

	const remote_addr innermost = php->executor_globals + layout->eg_current_execute_data;
	remote_addr first = 0, last = 0;
	const char *now = bytes + below;
	struct span spans[] = {
		{innermost, &first, sizeof(remote_addr), 0},
		{frame->addr - below, bytes, below + layout->ex_slots + arguments, 0},
		{innermost, &last, sizeof(remote_addr), 0},
	};
	space_read_spans(php->space, spans, ARRAY_LENGTH(spans));
	const remote_addr function = stack_reader_call(stack, frame->index).frame->function;
	return is_in_use(frame->addr, first, copied) && is_in_use(frame->addr, last, copied) &&
	       field_u64(seen, layout->ex_func) == function &&
	       field_u64(now, layout->ex_func) == function &&
	       field_u64(now, layout->ex_this) == field_u64(seen, layout->ex_this) &&
	       memcmp(now + layout->ex_slots, seen + layout->ex_slots, arguments) == 0 &&
	       (below == 0 || memcmp(bytes, copied.bytes + offset - below, below) == 0);
}

static void begin_frames(const struct rule_reader *reader, struct rule_machine *machine,
                         bool is_routed)
{
	machine->places = reader->places;
	machine_begin(machine);
	for (size_t i = 0; i < reader->frame_count; i++)
		machine_add_frame(machine, reader->frames[i]);
	machine->is_served = reader->request_found.len > 0;
	machine->is_routed = is_routed;
}

void rule_reader_copy(struct rule_reader *reader, const struct stack_reader *stack,
                      uint64_t routed_request)
{
	static _Thread_local struct machine_host host;
	struct rule_machine *machine = &host.machine;
	host.program = &reader->rules->program;
	host.space = reader->space;
	host.stack = stack;
	machine_begin(machine);
	list_frames(reader->rules, stack, machine);
	reader->frame_count = machine->frame_count;
	memcpy(reader->frames, machine->frames, reader->frame_count * sizeof(*reader->frames));

	const uint64_t request = stack_reader_request(stack);
	const bool is_new = !request || request != reader->request;
	const bool wants_request = is_new && stack_reader_has_request_data(stack);
	const bool is_routed = request && request == routed_request;
	begin_frames(reader, machine, is_routed);
	prefetched_space_begin(reader->space, stack_reader_copied_memory(stack),
	                       topics_of_frames(&host) |
	                               (wants_request ? topic_of(host.program->sapi_binding) : 0));
	if (is_new)
		reader->request = reader->request_found.len = 0;
	if (wants_request)
		copy_request(reader, &host, request);

	begin_frames(reader, machine, is_routed);
	run(&host, &reader->found);
	if (machine->sought_slot && settle_offset(reader, machine)) {
		begin_frames(reader, machine, is_routed);
		run(&host, &reader->found);
	}
	reader->is_incomplete = machine->is_incomplete;
	reader->builder.doubts_call = false;
	reader->first_sound = 0;
	// Most calls are short, so this cannot wait until the copy is known to be unguarded.
	reader->has_call_ended = machine->call_rank != RANK_NO_CALL &&
	                         !is_still_there(reader, stack, &machine->call_frame);
	buffer_add_str(&reader->found, buffer_str(&reader->request_found));
}

void rule_reader_doubt(struct rule_reader *reader, const struct stack_reader *stack)
{
	reader->builder.doubts_call = reader->has_call_ended;
	for (size_t i = reader->frame_count; i > 0 && !reader->first_sound; i--) {
		const struct rule_frame *frame = &reader->frames[i - 1];
		if (rules_of_binding(reader->rules, frame->binding)->kind != RULE_CALL &&
		    !is_still_there(reader, stack, frame))
			reader->first_sound = frame->index + 1;
	}
}

void rule_reader_adopt(struct rule_reader *reader, struct str of_request, struct str of_frames,
                       bool is_incomplete)
{
	reader->found.len = reader->first_sound = 0;
	buffer_add_str(&reader->found, of_frames);
	buffer_add_str(&reader->found, of_request);
	reader->is_incomplete = is_incomplete;
	reader->builder.doubts_call = false;
}

struct rule_sight *rule_reader_take(struct rule_reader *reader, const struct stack_reader *stack,
                                    size_t first_frame)
{
	struct rule_sight *sight =
		sight_build(&reader->builder, reader->rules, buffer_str(&reader->found), stack,
	                    MAX(first_frame, reader->first_sound));
	sight->is_incomplete = reader->is_incomplete;
	return sight;
}

const struct rule_places *rule_reader_places(const struct rule_reader *reader)
{
	return &reader->places;
}
