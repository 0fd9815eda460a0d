#include "libcommon/heap/walk/calls.h"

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

void heap_calls_describe(const struct interpreter *php, struct heap_summary *summary,
                         struct dead_stack *dead, struct arena *arena)
{
	AUTO(frame_table_free) struct frame_table frames = {0};
	AUTO(stack_reader_free)
	struct stack_reader *reader =
		stack_reader_new(php, &frames, &(struct stack_style){.max_depth = UINT32_MAX});
	if (summary->limit_file.len == 0 || !recover(reader, php, summary, dead)) {
		stack_reader_copy(reader, NULL);
		const enum stack_state state = stack_reader_check(reader, true).state;
		if (state != STACK_WHOLE && state != STACK_DOUBTFUL) {
			summary->damaged_count += state != STACK_IDLE;
			return;
		}
	}
	copy_calls(reader, &frames, summary, arena);
}
