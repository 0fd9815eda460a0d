#include "libcommon/kernel/exact/stack_places.h"

#include "libcommon/kernel/exact/shared.h"
#include "libcommon/target/route.h"
#include "libcommon/target/templates/template_frame.h"
#include "libcommon/trace/package.h"

enum {
	MAX_BYTES = 16 << 20,
};

const struct stack_place *stack_places_find(const struct stack_places *places, uint32_t generation,
                                            uint64_t hash)
{
	// It is a seeded hash of 64 bits, and is not compared further.
	struct table_probe probe = table_probe(&places->generations[generation % 2].by_hash, hash);
	return table_next(&probe);
}

static struct frame keep_frame(struct arena *arena, const struct frame *frame)
{
	if (!frame)
		return (struct frame){.function = STR(""), .file = STR("")};
	return (struct frame){.function = arena_copy(arena, frame->function),
	                      .file = arena_copy(arena, frame->file),
	                      .line = frame->line};
}

static void set_frames(struct stack_place *place, const struct stack *stack, struct arena *arena)
{
	const struct str home = package_home(stack);
	const struct compiled_frame **link = &place->compiled;
	for (uint32_t depth = 0; depth < stack->depth; depth++) {
		const struct frame *frame = stack->frames[depth];
		const bool is_application = package_of_frame(stack, depth, home).is_application;
		if (template_frame_class(frame).len > 0 || template_frame_is_in_view(frame)) {
			struct compiled_frame *compiled = arena_alloc(arena, sizeof(*compiled));
			*compiled = (struct compiled_frame){keep_frame(arena, frame),
			                                    is_application, NULL};
			*link = compiled;
			link = &compiled->outer;
		} else if (is_application) {
			place->frame = keep_frame(arena, frame);
			return;
		}
	}
	place->frame = keep_frame(arena, stack_place(stack));
}

static void add_stack(struct stack_places *places, uint64_t hash, const struct stack_record *record,
                      size_t size)
{
	const size_t depth =
		(size - offsetof(struct stack_record, entries)) / sizeof(*record->entries);
	for (size_t i = 0; i < depth; i++)
		hash = stack_hash_add(hash, &record->entries[i]);
	places->list.depth = 0;
	if (stack_places_find(places, record->head.generation, hash) ||
	    !function_table_decode_stack(&places->functions, record, size, &places->frames,
	                                 &places->list))
		return;

	const struct stack stack = {.frames = places->list.frames, .depth = (uint32_t)depth};
	struct place_generation *kept = &places->generations[record->head.generation % 2];
	struct stack_place *place = arena_alloc(&kept->arena, sizeof(*place));
	*place = (struct stack_place){
		.innermost = arena_copy(&kept->arena, depth ? stack.frames[0]->function : STR("")),
	};
	set_frames(place, &stack, &kept->arena);
	if (depth > 0 && str_equal(stack.frames[depth - 1]->function, STR("<main>")))
		place->application = route_application(stack.frames[depth - 1]->file);
	// Each of Swoole's has a stack of its own, with no script under it.
	place->is_in_coroutine = !place->application && depth < MAX_FRAMES;
	for (size_t i = 0; i < depth; i++)
		place->is_in_coroutine |=
			str_starts_with(stack.frames[i]->function, STR("Fiber::"));
	table_add(&kept->by_hash, hash, place);
}

void stack_places_add(struct stack_places *places, uint64_t seed, const struct record_head *record,
                      size_t size)
{
	if (record->kind == PROBE_RECORD_NAME)
		function_table_add(&places->functions, (const void *)record,
		                   sizeof(struct named_function));
	else
		add_stack(places, seed, (const void *)record, size);
}

static void forget(struct place_generation *kept)
{
	table_free(&kept->by_hash);
	arena_free(&kept->arena);
}

void stack_places_bound(struct stack_places *places, volatile struct control *control)
{
	const struct place_generation *kept =
		&places->generations[places->functions.generation % 2];
	if (kept->arena.bytes + function_table_bytes(&places->functions) +
	            frame_table_bytes(&places->frames) <=
	    MAX_BYTES)
		return;
	function_table_renew(&places->functions, control);
	forget(&places->generations[places->functions.generation % 2]);
	frame_table_reset(&places->frames);
}

void stack_places_free(struct stack_places *places)
{
	function_table_free(&places->functions);
	forget(&places->generations[0]);
	forget(&places->generations[1]);
	frame_table_free(&places->frames);
	free(places->list.frames);
}
