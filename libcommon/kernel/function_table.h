// The functions that a BPF program has named, and its stacks as frames.
#pragma once

#include "libcommon/kernel/records.h"
#include "libcommon/trace/stack.h"

struct named_function {
	struct str name;
	struct str file; // empty if it was not recorded
	uint32_t line;
	bool is_internal;
};

// All zeros is empty.
struct function_table {
	struct name_generation {
		struct table by_id;
		struct arena arena;
	} generations[2]; // by the lowest bit of a record's
	uint32_t generation;
};

// Returns the known one if it has come before. A new one is the start of `size` bytes, of which the
// rest are zero and the caller's.
void *function_table_add(struct function_table *table, const struct name_record *record,
                         size_t size);

// NULL if it is not known.
void *function_table_find(const struct function_table *table, uint32_t generation, uint64_t id);

// Adds the frames, innermost first. False if a name is not known.
bool function_table_decode_stack(const struct function_table *table,
                                 const struct stack_record *record, size_t size,
                                 struct frame_table *frames, struct frame_list *list);

// Of the newest generation.
size_t function_table_bytes(const struct function_table *table);

// Begins a generation, in which the program sends every name again before its next use.
void function_table_renew(struct function_table *table, volatile struct control *control);

void function_table_free(struct function_table *table);
