// What the kernel has said of allocations, added up. It is for one thread at a time.
#pragma once

#include "libcommon/kernel/allocations/allocations.h"
#include "libcommon/kernel/function_table.h"

// Set the first two, and leave the rest zero.
struct ledger {
	uint64_t seed;     // of the program's hashes
	bool keeps_totals; // which grow with each new process, until they are taken
	struct function_table functions;
	struct frame_table frames;
	struct stack_table stacks;
	struct table stacks_by_hash;
	struct frame_list list;
	struct {
		struct process_books **items; // by attachment; NULL where there is nothing
		size_t count;
		size_t capacity;
	} processes;
	struct allocation_totals totals;
	struct table total_index;
	uint32_t losses;    // as in the last event
	uint64_t stackless; // allocations whose stack is not known
};

// A record_fn.
bool ledger_take(void *ledger, const struct record_head *record, size_t size);

// `losses` is LOSS_BUFFER_FULL. What was lost may have been born where an earlier block was, so all
// births are forgotten if it has changed.
void ledger_note_losses(struct ledger *ledger, uint32_t losses);

void ledger_visit_births(const struct ledger *ledger, pid_t pid, birth_fn *visit, void *context);

// Of those that have ended.
void ledger_forget_births(struct ledger *ledger, const struct attachment_ends *ends);

void ledger_take_totals(struct ledger *ledger, struct allocation_totals *totals);

void ledger_free(struct ledger *ledger);
