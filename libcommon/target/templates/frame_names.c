#include "libcommon/target/templates/frame_names.h"

#include "libcommon/base/scan.h"
#include "libcommon/process/local_file.h"
#include "libcommon/target/templates/compiled_file.h"
#include "libcommon/target/templates/template_frame.h"
#include "libcommon/target/templates/twig.h"
#include "libcommon/target/templates/twig_class.h"
#include "libcommon/target/templates/view_version.h"
#include "libcommon/trace/fold_path.h"
#include "libcommon/trace/stack.h"

enum {
	MAX_CHECKED = 128,
	HOOK_SLOTS = 64,
};

// A template that is known to be the one that a request runs.
struct checked_template {
	uint64_t key;              // of the request and the compiled code
	uint64_t class_key;        // the same for all the methods of a Twig template
	struct template *template; // NULL if nothing is known of it
	bool has_lines;
};

struct named_hook {
	uint64_t key; // of the plain frame and the hook's name as PHP has it
	const struct frame *frame;
};

struct frame_names {
	const struct target *target;
	struct frame_table *frames;
	struct template_cache *cache;
	struct checked_template checked[MAX_CHECKED];
	size_t checked_count; // of all that were ever added
	struct named_hook hooks[HOOK_SLOTS];
	uint64_t stack_count;
	struct buffer text;
	struct frame_list renamed; // empty until a frame of this stack has been

	// Of the stack in hand.
	const struct stack_reader *reader;
	uint64_t request;
	struct stack stack;
};

struct frame_names *frame_names_new(const struct target *target, struct frame_table *frames,
                                    struct template_cache *cache)
{
	struct frame_names *names = xcalloc(1, sizeof(*names));
	names->target = target;
	names->frames = frames;
	names->cache = cache;
	return names;
}

void frame_names_free(struct frame_names *names)
{
	for (size_t i = 0; i < MAX_CHECKED; i++)
		template_release(names->checked[i].template);
	buffer_free(&names->text);
	free(names->renamed.frames);
	free(names);
}

static uint64_t hash_texts(struct str a, struct str b)
{
	return hash_bytes(a.data, a.len, hash_bytes(b.data, b.len, 0));
}

static const struct checked_template *find_checked(const struct frame_names *names, uint64_t key)
{
	for (size_t age = 1; age <= MIN(names->checked_count, MAX_CHECKED); age++) {
		const struct checked_template *checked =
			&names->checked[(names->checked_count - age) % MAX_CHECKED];
		if (checked->key == key || checked->class_key == key)
			return checked;
	}
	return NULL;
}

// Takes the template.
static const struct checked_template *add_checked(struct frame_names *names,
                                                  struct checked_template checked)
{
	struct checked_template *oldest = &names->checked[names->checked_count++ % MAX_CHECKED];
	template_release(oldest->template);
	*oldest = checked;
	return oldest;
}

// The frame is interned.
static void replace_frame(struct frame_names *names, uint32_t place, const struct frame *frame)
{
	if (names->renamed.depth == 0) {
		for (uint32_t i = 0; i < names->stack.depth; i++)
			frame_list_add(&names->renamed, names->stack.frames[i]);
		names->stack.frames = names->renamed.frames;
	}
	names->renamed.frames[place] = frame;
}

// `entry` is the frame at its first line.
static void name_template(struct frame_names *names, uint32_t place, const struct frame *entry,
                          const struct checked_template *checked)
{
	struct frame frame = *names->stack.frames[place];
	template_frame_rename(&frame, entry->line, checked->template, checked->has_lines,
	                      &names->text);
	replace_frame(names, place, frame_table_intern(names->frames, &frame));
}

// The kernel's captures share one site among all copies of some code, so only the frame tells where
// the running copy is. `opcodes` is 0 if it does not.
static struct resolved_function running_function(const struct frame_names *names, size_t index)
{
	const struct call_end call = stack_reader_call(names->reader, index);
	struct resolved_function function = *call.site->function;
	function.opcodes = call.site->has_op
	                           ? call.frame->opline - (call.site->key.detail - function.opcodes)
	                           : 0;
	return function;
}

// PHP's table of classes is that of the request being served, which may be a later one by now.
static struct template *read_twig(const struct frame_names *names, struct str class)
{
	AUTO(template_release) struct template *template = twig_read(&names->target->php, class);
	return template && stack_reader_is_same_request(names->reader) ? template_share(template)
	                                                               : NULL;
}

// Opcache puts a template that it compiles again at another address, until it is reset.
static const struct checked_template *check_twig(struct frame_names *names, struct str class,
                                                 const struct resolved_function *function)
{
	const uint64_t name_key = hash_texts(class, function->entry->file);
	const uint64_t code_key = hash_pair(name_key, function->opcodes);
	struct checked_template checked = {hash_pair(code_key, names->request),
	                                   hash_pair(name_key, names->request), .has_lines = true};
	const struct checked_template *known = find_checked(names, checked.key);
	if (known && known->has_lines)
		return known;

	checked.template = template_cache_find(names->cache, code_key);
	if (checked.template && twig_is_unchanged(&names->target->php, checked.template))
		return add_checked(names, checked);
	template_release(checked.template);

	const struct checked_template *sibling = find_checked(names, checked.class_key);
	checked.template = sibling && sibling->has_lines ? template_share(sibling->template)
	                                                 : read_twig(names, class);
	if (checked.template) {
		template_cache_put(names->cache, name_key, checked.template);
		template_frame_note(names->cache, function->entry, checked.template, true);
		if (checked.template->sources_hash && function->opcodes)
			template_cache_put(names->cache, code_key, checked.template);
		return add_checked(names, checked);
	}
	// The class is named after the template, so that name cannot have changed.
	checked.template = template_cache_find(names->cache, name_key);
	if (!checked.template) {
		if (compiled_file_is_due(names->cache, function->entry))
			compiled_file_learn(names->cache, function->entry, names->target->process,
			                    &names->target->php);
		checked.template = template_frame_recall(names->cache, function->entry);
	}
	checked.has_lines = false;
	return add_checked(names, checked);
}

static bool is_twig(const struct frame *frame)
{
	return str_starts_with(frame->function, STR(TWIG_CLASS_PREFIX));
}

static void name_twig_frames(struct frame_names *names)
{
	const size_t count = stack_reader_call_count(names->reader);
	for (size_t i = 0; i < count; i++) {
		const uint32_t place = stack_reader_place_of(names->reader, i);
		if (place == STACK_NOT_SHOWN || !is_twig(names->stack.frames[place]))
			continue;
		const struct resolved_function function = running_function(names, i);
		const struct checked_template *checked =
			check_twig(names, template_frame_class(function.entry), &function);
		if (checked->template)
			name_template(names, place, function.entry, checked);
	}
}

// Opcache may run an earlier version of a file than the disk has. A file's last instruction returns
// from its last line. If there is no such instruction, PHP has freed the code, so it is not
// opcache's.
static bool ends_at_line(const struct interpreter *php, const struct resolved_function *function,
                         uint32_t line)
{
	struct php_op op;
	if (!space_read(php->space, function->opcodes + (function->op_count - 1) * sizeof(op), &op,
	                sizeof(op)))
		return true;
	const char *opcode = php->layout->opcode_names[op.opcode];
	return !opcode || strcmp(opcode, "ZEND_RETURN") != 0 || op.line == line;
}

// The verdict is kept as a template: this one, or else one without lines. A reset of opcache may
// put the new version where the old one was.
static bool is_current(const struct frame_names *names, const struct resolved_function *function,
                       struct template *template)
{
	const uint64_t key = hash_pair(template->file_key, function->opcodes);
	AUTO(template_release) struct template *known = template_cache_find(names->cache, key);
	if (known && (known->last_line || known->retry_ns > clock_ns(CLOCK_MONOTONIC)))
		return known->last_line > 0;
	const enum view_version version = view_version_of(names->target, function);
	if (version == VIEW_IS_CURRENT)
		template_cache_put(names->cache, key, template);
	if (version != VIEW_IS_OTHER)
		return true;
	AUTO(template_release) struct template *other = template_new();
	other->retry_ns = clock_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;
	template_cache_put(names->cache, key, other);
	return false;
}

static const struct checked_template *check_view(struct frame_names *names, struct str path,
                                                 const struct resolved_function *function)
{
	const struct str compiled_path = function->entry->file;
	const uint64_t name_key = hash_texts(path, compiled_path);
	const uint64_t code_key = hash_pair(name_key, function->opcodes ? function->op_count : 0);
	const uint64_t key = hash_pair(code_key, names->request);
	const struct checked_template *known = find_checked(names, key);
	if (known)
		return known;

	// Without a last line its files were out of reach, and even a look at them might block.
	struct template *template = template_cache_find(names->cache, name_key);
	if (template && template->last_line) {
		template_release(template);
		const struct file_id id = local_file_id(names->target->process, compiled_path);
		template = template_cache_find(names->cache, hash_bytes(&id, sizeof(id), name_key));
	} else if (template && template->retry_ns <= clock_ns(CLOCK_MONOTONIC)) {
		template_release(template);
		template = NULL;
	}
	if (!template) {
		struct file_id id = {0};
		template =
			compiled_file_read_view(names->target->process, path, compiled_path, &id);
		template->retry_ns = clock_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;
		template->file_key = hash_bytes(&id, sizeof(id), name_key);
		template_cache_put(names->cache, name_key, template);
		if (template->last_line)
			template_cache_put(names->cache, template->file_key, template);
	}
	const bool has_lines = template->last_line && function->opcodes &&
	                       ends_at_line(&names->target->php, function, template->last_line) &&
	                       is_current(names, function, template);
	if (template->last_line && function->opcodes)
		template_frame_note(names->cache, function->entry, template, has_lines);
	return add_checked(names, (struct checked_template){key, key, template, has_lines});
}

// While a view is rendered, PHP may also load classes, and Blade compile it.
static bool is_compiled_view(const struct frame *entry)
{
	return template_frame_is_in_view(entry) && str_equal(entry->function, FRAME_TOP_LEVEL);
}

// Its frames are among those after `inner` and before the match's own.
static void name_view_frames(struct frame_names *names, const struct rule_match *match,
                             size_t inner)
{
	const struct checked_template *checked = NULL;
	struct str file = {0};
	for (size_t i = match->index; i-- > inner;) {
		const struct resolved_function function = running_function(names, i);
		const struct frame *entry = function.entry;
		if (entry && !checked && is_compiled_view(entry)) {
			checked = check_view(names, match->values[FIELD_NAME], &function);
			file = entry->file;
		}
		const uint32_t place = stack_reader_place_of(names->reader, i);
		if (entry && checked && place != STACK_NOT_SHOWN && str_equal(entry->file, file))
			name_template(names, place, entry, checked);
	}
}

static const struct frame *hook_frame(struct frame_names *names, const struct rule_match *match)
{
	struct buffer *name = &names->text;
	const struct str hook = match->values[FIELD_NAME];
	struct frame frame = *names->stack.frames[match->place];
	name->len = 0;
	buffer_add_str(name, match->function);
	buffer_add_char(name, '(');
	fold_name(hook, hook.len >= RULE_MAX_TEXT, name);
	buffer_add_char(name, ')');
	frame.function = buffer_str(name);
	return frame_table_intern(names->frames, &frame);
}

static void name_hook(struct frame_names *names, const struct rule_match *match)
{
	const struct str hook = match->values[FIELD_NAME];
	const uint64_t key = hash_bytes(
		hook.data, hook.len,
		hash_pair(names->stack.frames[match->place]->id, names->frames->generation));
	struct named_hook *named = &names->hooks[key % HOOK_SLOTS];
	if (!named->frame || named->key != key)
		*named = (struct named_hook){key, hook_frame(names, match)};
	replace_frame(names, match->place, named->frame);
}

const struct stack *frame_names_apply(struct frame_names *names, const struct stack_reader *reader,
                                      const struct stack *stack, const struct rule_sight *sight)
{
	names->reader = reader;
	names->stack = *stack;
	names->renamed.depth = 0;
	// Without PHP's note of a request's start, each stack may be of another request.
	names->stack_count++;
	names->request = sight->request ? sight->request : names->stack_count;

	uint32_t plain = 0;
	while (plain < stack->depth && !is_twig(stack->frames[plain]))
		plain++;
	if (plain < stack->depth)
		name_twig_frames(names);

	size_t inner = 0;
	for (size_t i = 0; i < sight->match_count; i++) {
		const struct rule_match *match = &sight->matches[i];
		const bool has_name = match->values[FIELD_NAME].len > 0;
		if (match->rule->kind == RULE_HOOK && has_name && match->place != STACK_NOT_SHOWN)
			name_hook(names, match);
		if (match->rule->kind == RULE_TEMPLATE) {
			if (has_name)
				name_view_frames(names, match, inner);
			inner = match->index;
		}
	}
	return names->renamed.depth > 0 ? &names->stack : stack;
}
