#include "libcommon/heap/walk/calls.h"

#include "libcommon/heap/walk/assigned_variable.h"
#include "libcommon/zend/stack/stack_reader.h"

static void copy_calls(struct stack_reader *reader, const struct frame_table *frames,
                       struct heap_summary *summary, struct arena *arena)
{
	const struct stack *stack = stack_reader_stack(reader, STACK_ALL);
	struct heap_call *calls = arena_alloc(arena, stack->depth * sizeof(*calls));
	AUTO(free) struct heap_call *copies = xcalloc(frames->count, sizeof(*copies));
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		struct heap_call *copy = &copies[frame->id];
		if (!copy->function.data)
			*copy = (struct heap_call){arena_copy(arena, frame->function),
			                           arena_copy(arena, frame->file), frame->line};
		calls[i] = *copy;
	}
	summary->calls = calls;
	summary->call_count = stack->depth;
}

static bool recover(struct stack_reader *reader, const struct interpreter *php,
                    struct heap_summary *summary, struct dead_stack *dead)
{
	summary->limit_stack = LIMIT_STACK_LOST;
	if (!php->layout->heap_is_known ||
	    !dead_stack_recover(dead, php, summary->limit_file, summary->limit_line))
		return false;
	stack_reader_adopt(reader, dead->frames, dead->count);
	if (stack_reader_check(reader, true).state != STACK_WHOLE) {
		dead_stack_free(dead);
		return false;
	}
	summary->limit_stack = dead->lacks_inner_end ? LIMIT_STACK_OUTER : LIMIT_STACK_WHOLE;
	summary->limit_depth = dead->count;
	return true;
}

// For a stack that is deeper than what is listed of it.
static uint64_t count_frames(const struct interpreter *php, const struct heap_summary *summary)
{
	const struct layout *layout = php->layout;
	// A damaged chain may be a ring.
	const uint64_t most = summary->real_bytes / layout->ex_prev;
	uint64_t count = 0;
	for (remote_addr frame = space_read_pointer(
		     php->space, php->executor_globals + layout->eg_current_execute_data);
	     frame && count < most; frame = space_read_pointer(php->space, frame + layout->ex_prev))
		count++;
	return count;
}

static void describe_error(const struct interpreter *php, struct heap_summary *summary,
                           struct arena *arena)
{
	summary->limit_depth = summary->call_count < SAMPLE_MAX_DEPTH ? summary->call_count
	                                                              : count_frames(php, summary);
	AUTO(buffer_free) struct buffer name = {0};
	if (assigned_variable_read(php, &name))
		summary->limit_variable = arena_copy(arena, buffer_str(&name));
}

void heap_calls_describe(const struct interpreter *php, struct heap_summary *summary,
                         struct dead_stack *dead, struct arena *arena)
{
	AUTO(frame_table_free) struct frame_table frames = {0};
	AUTO(stack_reader_free)
	struct stack_reader *reader =
		stack_reader_new(php, &frames, &(struct stack_style){.max_depth = UINT32_MAX});
	const bool is_at_error = str_equal(summary->limit_stack, LIMIT_STACK_WHOLE);
	if (summary->limit_file.len == 0 || is_at_error || !recover(reader, php, summary, dead)) {
		stack_reader_copy(reader, NULL);
		const enum stack_state state = stack_reader_check(reader, true).state;
		if (state != STACK_WHOLE && state != STACK_DOUBTFUL) {
			summary->damaged_count += state != STACK_IDLE;
			return;
		}
	}
	copy_calls(reader, &frames, summary, arena);
	if (is_at_error)
		describe_error(php, summary, arena);
}
