// The names and stacks that the program has sent. Of a stack, only what a record needs is kept.
#pragma once

#include "libcommon/kernel/function_table.h"

struct stack_place {
	struct str innermost; // function
	// Of the frame that stack_place() chooses; empty, and 0, if there is none.
	struct str file;
	struct str function;
	int64_t line;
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
