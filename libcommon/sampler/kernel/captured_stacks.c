#include "libcommon/sampler/kernel/captured_stacks.h"

#include "libcommon/zend/coroutine.h"
#include "libcommon/zend/stack/functions.h"

enum {
	MAX_FUNCTION_BYTES = 1536 * 1024,
	MAX_SITE_BYTES = 1536 * 1024,
};

// Their keys are seeded hashes of 64 bits, and are not compared further.
struct hashed_items {
	struct table table;
	struct arena arena;
};

struct learnt_function {
	struct function_parts parts;
	uint32_t op_count;
};

struct captured_site {
	struct op_site site;
	struct resolved_function function; // where it lay when the site was first seen
};

struct captured_stacks {
	struct hashed_items functions;
	struct hashed_items older_functions; // for records that were on their way
	struct hashed_items sites;
	uint64_t generation; // of the frame table, when the sites were made
	struct resolver resolver;
};

static void *find_item(const struct hashed_items *items, uint64_t key)
{
	struct table_probe probe = table_probe(&items->table, key);
	return table_next(&probe);
}

static void clear_items(struct hashed_items *items)
{
	table_free(&items->table);
	arena_free(&items->arena);
}

struct captured_stacks *captured_stacks_new(struct frame_table *frames, struct frame_naming naming)
{
	struct captured_stacks *stacks = xcalloc(1, sizeof(*stacks));
	stacks->resolver = (struct resolver){.frames = frames, .naming = naming};
	return stacks;
}

void captured_stacks_free(struct captured_stacks *stacks)
{
	clear_items(&stacks->functions);
	clear_items(&stacks->older_functions);
	clear_items(&stacks->sites);
	resolver_free(&stacks->resolver);
	free(stacks);
}

bool captured_stacks_describe(const struct layout *layout, struct capture_layout *described)
{
	const bool has_frameless = layout->op_frameless_first != LAYOUT_ABSENT;
	*described = (struct capture_layout){
		.passing_call_info = functions_passing_call_info(layout),
		.passing_flags = functions_passing_flags(layout),
		.ce_trait_aliases =
			layout->alias_keeps_original_name ? (uint16_t)layout->ce_trait_aliases : 0,
		.coroutine_base_offset = (uint8_t)coroutine_base_offset(layout),
		.gc_active = (uint8_t)collector_active_offset(layout),
		.op_frameless_first = (uint8_t)layout->op_frameless_first,
		.op_frameless_count = has_frameless ? (uint8_t)(layout->op_frameless_last -
	                                                        layout->op_frameless_first + 1)
	                                            : 0,
	};
	bool fits = layout->ex_opline == offsetof(struct frame_head, opline) &&
	            layout->ex_func == offsetof(struct frame_head, function) &&
	            layout->ex_this == offsetof(struct frame_head, object);
#define COPY_FIELD(type, name) fits &= (described->name = (type)layout->name) == layout->name;
	CAPTURE_LAYOUT(COPY_FIELD)
#undef COPY_FIELD
	return fits;
}

// Up to the first NUL, after which an anonymous class names its file.
static struct str keep_text(struct arena *arena, const struct captured_function *record,
                            enum function_text which)
{
	const char *bytes = record->texts[which].bytes;
	return record->has_text[which]
	               ? arena_copy(arena, (struct str){bytes, strnlen(bytes, CAPTURE_MAX_NAME)})
	               : (struct str){0};
}

bool captured_stacks_learn(struct captured_stacks *stacks, const struct captured_function *record)
{
	struct arena *arena = &stacks->functions.arena;
	if (find_item(&stacks->functions, record->id))
		return true;
	struct learnt_function *function = arena_alloc(arena, sizeof(*function));
	*function = (struct learnt_function){{keep_text(arena, record, TEXT_NAME),
	                                      keep_text(arena, record, TEXT_CLASS),
	                                      keep_text(arena, record, TEXT_FILE), record->line,
	                                      record->class_line, record->type},
	                                     record->op_count};
	table_add(&stacks->functions.table, record->id, function);
	if (arena->bytes <= MAX_FUNCTION_BYTES)
		return true;
	clear_items(&stacks->older_functions);
	stacks->older_functions = stacks->functions;
	stacks->functions = (struct hashed_items){0};
	return false;
}

static bool resolve_function(struct captured_stacks *stacks, uint64_t id,
                             struct resolved_function *function)
{
	*function = (struct resolved_function){
		.kind = id == CAPTURED_INVALID_FUNCTION ? FUNCTION_INVALID : FUNCTION_HIDDEN,
		.is_ready = true,
		.is_nameless_built_in = id == CAPTURED_NAMELESS_BUILT_IN,
	};
	if (id <= CAPTURED_NAMELESS_BUILT_IN)
		return true;
	const struct learnt_function *learnt = find_item(&stacks->functions, id);
	learnt = learnt ? learnt : find_item(&stacks->older_functions, id);
	if (!learnt)
		return false;
	if (learnt->parts.name.data && learnt->parts.name.len == 0) {
		function->kind = FUNCTION_INVALID;
		return true;
	}
	function->kind =
		learnt->parts.type == PHP_INTERNAL_FUNCTION ? FUNCTION_INTERNAL : FUNCTION_USER;
	function->entry = functions_name(&stacks->resolver, &learnt->parts);
	function->op_count = learnt->op_count;
	return true;
}

static uint64_t site_key(uint64_t build, const struct captured_frame *frame)
{
	const struct php_op *op = &frame->op;
	const uint64_t key = build ^ frame->function;
	if (!(frame->flags & CAPTURED_HAS_OP))
		return key;
	return mix(mix(key, (frame->opline - frame->opcodes) << 32 | op->line),
	           frame->frameless + op->handler + op->opcode);
}

static struct op_site *add_site(struct captured_stacks *stacks, const struct captured_frame *frame,
                                uint64_t key)
{
	struct captured_site *made = arena_alloc(&stacks->sites.arena, sizeof(*made));
	struct resolver *resolver = &stacks->resolver;
	resolver->spent_bytes = 0;
	struct resolved_function frameless;
	if (!resolve_function(stacks, frame->function, &made->function) ||
	    !resolve_function(stacks, frame->frameless, &frameless))
		return NULL;
	made->function.opcodes = frame->opcodes;
	made->site = (struct op_site){
		.key.detail = frame->opline,
		.function = &made->function,
		.frameless = frameless.kind == FUNCTION_INTERNAL ? frameless.entry : NULL,
		.op = frame->op,
		.has_op = frame->flags & CAPTURED_HAS_OP && made->function.entry,
	};
	resolver_name_site(resolver, &made->site);
	table_add(&stacks->sites.table, key, made);
	return &made->site;
}

static void reverse(struct stack_room room, size_t low, size_t high)
{
	for (; low + 1 < high; low++, high--) {
		const struct vm_frame frame = room.frames[low];
		struct op_site *site = room.sites[low];
		room.frames[low] = room.frames[high - 1];
		room.sites[low] = room.sites[high - 1];
		room.frames[high - 1] = frame;
		room.sites[high - 1] = site;
	}
}

// The function that created a coroutine is not running in it.
static void settle_base(struct captured_stacks *stacks, const struct captured_sample *sample,
                        struct stack_room room, size_t index)
{
	static const struct resolved_function none = {.kind = FUNCTION_HIDDEN, .is_ready = true};
	static struct op_site nowhere = {.function = &none};
	const struct layout *layout = stacks->resolver.php->layout;
	struct vm_frame *frame = &room.frames[index];
	frame->is_coroutine_base = coroutine_page_fits(
		layout, frame->addr - coroutine_base_offset(layout), sample->bottom_page);
	if (frame->is_coroutine_base && !stacks->resolver.naming.as_stored) {
		frame->function = 0;
		room.sites[index] = &nowhere;
	}
}

bool captured_stacks_resolve(struct captured_stacks *stacks, const struct interpreter *php,
                             const struct captured_sample *sample, struct stack_reader *reader)
{
	stacks->resolver.php = php;
	if (stacks->generation != stacks->resolver.frames->generation ||
	    stacks->sites.arena.bytes > MAX_SITE_BYTES)
		clear_items(&stacks->sites);
	stacks->generation = stacks->resolver.frames->generation;

	const uint64_t build = mix((uintptr_t)php->layout, 0);
	size_t total = sample->count;
	for (size_t i = 0; i < sample->count; i++)
		total += sample->frames[i].repeats;
	const struct stack_room room = stack_reader_make_room(reader, total);
	size_t count = 0, first_delegating = 0;
	for (const struct captured_frame *frame = sample->frames;
	     frame < sample->frames + sample->count; frame++) {
		const uint64_t key = site_key(build, frame);
		struct op_site *site = find_item(&stacks->sites, key);
		site = site ? site : add_site(stacks, frame, key);
		if (!site)
			return false;
		const bool is_delegating = frame->flags & CAPTURED_DELEGATING;
		if (!is_delegating)
			reverse(room, first_delegating, count);
		const size_t end = count + 1 + frame->repeats;
		const struct vm_frame copy = {
			.addr = frame->addr,
			.function = frame->function,
			.opline = frame->opline,
			.call_info = frame->call_info,
			.is_unwinding = frame->flags & CAPTURED_UNWINDING,
			.is_delegating = is_delegating,
		};
		for (; count < end; count++) {
			room.frames[count] = copy;
			room.sites[count] = site;
		}
		first_delegating = is_delegating ? first_delegating : count;
	}
	reverse(room, first_delegating, count);
	if (sample->has_bottom_page && count > 0)
		settle_base(stacks, sample, room, count - 1);

	const enum chain_state state = sample->outcome == CAPTURE_CUT ? CHAIN_CUT
	                               : count > 0                    ? CHAIN_ENDED
	                                                              : CHAIN_EMPTY;
	stack_reader_take(reader, state, &sample->instant);
	return true;
}
