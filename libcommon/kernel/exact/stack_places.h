// The names and stacks that the program has sent. Of a stack, only what a record needs is kept.
#pragma once

#include "libcommon/kernel/function_table.h"

// A frame of a compiled template. Whether it is the application's depends on the template's path.
struct compiled_frame {
	struct frame frame;
	bool is_application; // by its own path
	const struct compiled_frame *outer;
};

struct stack_place {
	struct str innermost; // function
	// The innermost such frame, if no other frame of the application comes before it; or NULL.
	const struct compiled_frame *compiled;
	// What stack_place() chooses among the rest. Its texts are empty if there is none.
	struct frame frame;
	uint64_t application; // as known_routes.h has it
	bool is_in_coroutine;
};

// All zeros is empty.
struct stack_places {
	struct function_table functions;
	struct place_generation {
		struct table by_hash;
		struct arena arena;
	} generations[2]; // as in the table of functions
	struct frame_table frames;
	struct frame_list list;
};

// Takes a record of a name or a stack.
void stack_places_add(struct stack_places *places, uint64_t seed, const struct record_head *record,
                      size_t size);

// NULL if it is not known.
const struct stack_place *stack_places_find(const struct stack_places *places, uint32_t generation,
                                            uint64_t hash);

// Call it only when no record is waiting. If they take much memory, the program is made to send
// each again.
void stack_places_bound(struct stack_places *places, volatile struct control *control);

void stack_places_free(struct stack_places *places);
