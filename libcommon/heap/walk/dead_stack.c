#include "libcommon/heap/walk/dead_stack.h"

#include "libcommon/base/sorted.h"
#include "libcommon/heap/walk/dead_frames.h"
#include "libcommon/zend/value/values.h"

enum {
	MAX_PATH = 4096,
};

static void push(struct dead_stack *stack, remote_addr frame)
{
	RESERVE(stack->frames, stack->capacity, stack->count + 1);
	stack->frames[stack->count++] = frame;
}

// The innermost frame so far may have resumed a generator, and that one another.
static void push_generators(struct dead_stack *stack, struct dead_frames *found)
{
	while (found->generator_count > 0) {
		const struct running_generator key = {.resumer = stack->frames[stack->count - 1]};
		struct running_generator *next =
			bsearch(&key, found->generators, found->generator_count, sizeof(key),
		                compare_addresses);
		if (!next || !next->frame)
			return;
		if (next->placeholder)
			push(stack, next->placeholder);
		push(stack, next->frame);
		next->frame = 0;
	}
}

// Makes the frame's caller the innermost so far.
static bool find_caller(struct dead_stack *stack, const struct dead_frames *found,
                        const struct dead_frame *frame)
{
	if (stack->count > 0 && stack->frames[stack->count - 1] == frame->caller)
		return true;
	if (!frame->is_called_from_c)
		return false;
	// A function that has returned keeps its frame while the destructors of its variables run.
	if (stack->count > 1 && stack->frames[stack->count - 2] == frame->caller) {
		stack->count--;
		return true;
	}
	// Before 8.1 the link may go through a dummy frame on the C stack, which is overwritten.
	return stack->count == 0 || (frame->caller && !dead_frames_have(found, frame->caller));
}

static bool link_frames(struct dead_stack *stack, struct dead_frames *found)
{
	sort_by_address(found->generators, found->generator_count, sizeof(*found->generators));
	for (size_t i = 0; i < found->count; i++) {
		const struct dead_frame *frame = &found->items[i];
		if (frame->is_pending)
			continue;
		if (!find_caller(stack, found, frame))
			return false;
		push(stack, frame->addr);
		push_generators(stack, found);
	}
	return stack->count > 0;
}

// A path that is not UTF-8 cannot pass through JSON, and comes with '?' for its high bytes.
static bool is_same_path(struct str stored, struct str told)
{
	for (size_t i = 0; i < MIN(stored.len, told.len); i++)
		if (stored.data[i] != told.data[i] &&
		    (told.data[i] != '?' || (unsigned char)stored.data[i] < 0x80))
			return false;
	return stored.len == told.len;
}

static bool is_of_fiber(const struct interpreter *php, remote_addr function)
{
	const remote_addr class = space_read_pointer(php->space, function + php->layout->fn_scope);
	return dead_class_is(php, class, STR("Fiber"));
}

// PHP takes an error's place from the innermost frame that is not a built-in's.
static bool ends_at(struct dead_stack *stack, const struct interpreter *php, struct str file,
                    uint64_t line)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;
	for (size_t i = stack->count; i-- > 0;) {
		const remote_addr frame = stack->frames[i];
		const remote_addr function = space_read_pointer(space, frame + layout->ex_func);
		uint8_t type;
		if (!space_read(space, function, &type, sizeof(type)))
			continue;
		if (type == PHP_INTERNAL_FUNCTION) {
			stack->lacks_inner_end |= is_of_fiber(php, function);
			continue;
		}
		remote_addr opline = space_read_pointer(space, frame + layout->ex_opline);
		if (!opline)
			opline = space_read_pointer(space, function + layout->fn_opcodes);
		struct php_op op;
		AUTO(buffer_free) struct buffer path = {0};
		if (!space_read(space, opline, &op, sizeof(op)) ||
		    !php_string_read(space,
		                     space_read_pointer(space, function + layout->fn_filename),
		                     MAX_PATH, &path))
			return false;
		if (op.line == line && is_same_path(buffer_str(&path), file))
			return true;
		stack->lacks_inner_end |= op.opcode == layout->op_include_or_eval;
		return stack->lacks_inner_end;
	}
	return false;
}

bool dead_stack_recover(struct dead_stack *stack, const struct interpreter *php, struct str file,
                        uint64_t line)
{
	for (enum frame_sizing sizing = SIZE_AS_COMPILED; sizing <= SIZE_BY_FUNCTION; sizing++) {
		AUTO(dead_frames_free) struct dead_frames found = {0};
		if (dead_frames_read(&found, php, sizing) && link_frames(stack, &found) &&
		    ends_at(stack, php, file, line))
			return true;
		dead_stack_free(stack);
	}
	return false;
}
