#include "libcommon/zend/stack/functions.h"

#include "libcommon/zend/stack/names.h"

#define COMMAND_LINE_FILE STR("Command line code")

// A function whose reads are under way.
struct function_draft {
	struct function_draft *next;
	struct resolved_function *function;
	uint32_t call_info;
	uint8_t type;
	uint32_t line_start;
	const struct name *name;        // NULL at the top level of a file
	const struct name *file;        // NULL for a built-in
	const struct class_name *class; // NULL outside a method
};

static enum function_kind kind_of(const struct layout *layout, const struct span *copy)
{
	if (copy->got < layout->fn_internal_size)
		return FUNCTION_INVALID;
	const uint8_t type = *(const uint8_t *)copy->into;
	if (type == PHP_INTERNAL_FUNCTION)
		return field_u64(copy->into, layout->fn_name) ? FUNCTION_INTERNAL : FUNCTION_HIDDEN;
	if ((type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE) ||
	    copy->got < layout->fn_user_size)
		return FUNCTION_INVALID;
	// A trampoline turns into __call before any code runs.
	return field_u32(copy->into, layout->fn_flags) & layout->acc_trampoline ? FUNCTION_HIDDEN
	                                                                        : FUNCTION_USER;
}

// Only a function that sits in one of PHP's tables stays until the request ends. A dynamic call
// may run a temporary copy that has no other mark, as Closure::call() does, and a built-in that
// no module owns is freed whenever its maker pleases.
static bool lasts_for_request(const struct layout *layout, const struct function_draft *draft,
                              const void *copy)
{
	return draft->name && !(draft->call_info & functions_passing_call_info(layout)) &&
	       !(field_u32(copy, layout->fn_flags) & functions_passing_flags(layout)) &&
	       (draft->type != PHP_INTERNAL_FUNCTION || field_u64(copy, layout->fn_module));
}

static void function_arrived(void *context, void *item, const struct span *span)
{
	struct resolver *resolver = context;
	const struct layout *layout = resolver->php->layout;
	struct function_draft *draft = item;
	struct resolved_function *function = draft->function;
	const void *copy = span->into;

	function->kind = kind_of(layout, span);
	function->is_nameless_built_in = function->kind == FUNCTION_HIDDEN &&
	                                 *(const uint8_t *)copy == PHP_INTERNAL_FUNCTION;
	if (function->kind != FUNCTION_INTERNAL && function->kind != FUNCTION_USER)
		return;

	draft->type = *(const uint8_t *)copy;
	const remote_addr name = field_u64(copy, layout->fn_name);
	const remote_addr scope = field_u64(copy, layout->fn_scope);
	if (name)
		draft->name = names_want_string(resolver, name);
	if (scope && (name || resolver->naming.as_stored))
		draft->class = names_want_class(resolver, scope);
	if (function->kind == FUNCTION_USER) {
		draft->file = names_want_string(resolver, field_u64(copy, layout->fn_filename));
		draft->line_start = field_u32(copy, layout->fn_line_start);
		function->opcodes = field_u64(copy, layout->fn_opcodes);
		function->op_count = field_u32(copy, layout->fn_op_count);
		if (layout->fn_literals != LAYOUT_ABSENT)
			function->literals = field_u64(copy, layout->fn_literals);
	}
	function->lasts = lasts_for_request(layout, draft, copy);
}

const struct resolved_function *functions_want(struct resolver *resolver, remote_addr addr,
                                               uint32_t call_info)
{
	static const struct resolved_function dummy = {.kind = FUNCTION_HIDDEN, .is_ready = true};
	if (!addr)
		return &dummy;

	const struct memo_key key = {addr, 0, MEMO_FUNCTION};
	struct resolved_function *function = memo_find(&resolver->memo, key);
	if (function)
		return function;

	function = memo_add(&resolver->memo, key, sizeof(*function));
	struct arena *arena = memo_arena(&resolver->memo, FOR_THIS_READ);
	struct function_draft *draft = arena_alloc(arena, sizeof(*draft));
	*draft = (struct function_draft){
		.next = resolver->drafts, .function = function, .call_info = call_info};
	resolver->drafts = draft;

	const size_t size = resolver->php->layout->fn_user_size;
	read_queue_add(&resolver->queue, (struct span){addr, arena_alloc(arena, size), size, 0},
	               (struct read_callback){function_arrived, resolver, draft});
	return function;
}

static bool names_are_valid(const struct function_draft *draft)
{
	return (!draft->name || (draft->name->is_valid && draft->name->text.len > 0)) &&
	       (!draft->file || draft->file->is_valid) &&
	       (!draft->class || (draft->class->name && draft->class->name->is_valid));
}

static struct str display_name(struct resolver *resolver, const struct function_draft *draft)
{
	const bool is_as_stored = resolver->naming.as_stored;
	const struct class_name *class = draft->class;
	struct str name = draft->name ? draft->name->text : FRAME_TOP_LEVEL;
	if (class && draft->file && !is_as_stored && !str_ends_with(name, CLOSURE_NAME))
		name = names_method_alias(resolver, class, draft->function->key.addr, name);
	resolver->scratch.len = 0;
	spell_function(&resolver->scratch, class ? class->name->text : STR(""),
	               class && !is_as_stored ? (int64_t) class->line : FRAME_NO_LINE, name,
	               is_as_stored ? FRAME_NO_LINE : (int64_t)draft->line_start);
	return buffer_str(&resolver->scratch);
}

static bool shows_file(const struct resolver *resolver, const struct function_draft *draft)
{
	if (!draft->file || (resolver->naming.as_stored && draft->type == PHP_EVAL_CODE))
		return false;
	// The top level of `php -r` has no file, as in phpspy.
	return draft->name || !str_equal(draft->file->text, COMMAND_LINE_FILE);
}

static const struct frame *entry_of(struct resolver *resolver, const struct function_draft *draft)
{
	struct frame entry = {
		.function = display_name(resolver, draft),
		.file = FRAME_INTERNAL_FILE,
		.line = FRAME_NO_LINE,
	};
	if (shows_file(resolver, draft)) {
		entry.file = draft->file->text;
		entry.line = draft->line_start;
	}
	resolver_spend(resolver, frame_text_bytes(&entry));
	resolver->longest_frame = MAX(resolver->longest_frame, frame_text_bytes(&entry));
	return frame_table_intern(resolver->frames, &entry);
}

const struct frame *functions_name(struct resolver *resolver, const struct function_parts *parts)
{
	const struct name name = {.text = parts->name}, file = {.text = parts->file};
	const struct name class_name = {.text = parts->class};
	const struct class_name class = {.name = &class_name, .line = parts->class_line};
	const bool has_class =
		parts->class.data && (parts->name.data || resolver->naming.as_stored);
	const struct function_draft draft = {
		.function = &(struct resolved_function){.is_ready = true},
		.type = parts->type,
		.line_start = parts->line,
		.name = parts->name.data ? &name : NULL,
		.file = parts->file.data ? &file : NULL,
		.class = has_class ? &class : NULL,
	};
	return entry_of(resolver, &draft);
}

static void finish_function(struct resolver *resolver, const struct function_draft *draft)
{
	struct resolved_function *function = draft->function;
	if (!names_are_valid(draft) || resolver_is_overspent(resolver))
		*function =
			(struct resolved_function){.key = function->key, .kind = FUNCTION_INVALID};
	function->is_ready = true;
	if (function->kind != FUNCTION_INTERNAL && function->kind != FUNCTION_USER)
		return;

	function->entry = entry_of(resolver, draft);
	if (draft->class)
		names_keep_class(resolver, draft->class);
	if (function->lasts)
		memo_keep(&resolver->memo, function, sizeof(*function));
}

void functions_finish(struct resolver *resolver)
{
	for (; resolver->drafts; resolver->drafts = resolver->drafts->next)
		finish_function(resolver, resolver->drafts);
}
