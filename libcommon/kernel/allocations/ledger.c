#include "libcommon/kernel/allocations/ledger.h"

#include "libcommon/kernel/allocations/shared.h"

enum {
	// A script can make up names and stacks without end.
	MAX_NAME_BYTES = 128 << 20,
	MAX_STACK_BYTES = 1 << 30,
};

struct process_books {
	pid_t pid;
	struct table births; // by address. One that is known to be freed has no size
	struct arena arena;
};

static const struct frame *marker(struct ledger *ledger, const char *name)
{
	return frame_table_intern(&ledger->frames, &(struct frame){.function = str_from(name),
	                                                           .file = STR("<unknown>"),
	                                                           .line = FRAME_NO_LINE});
}

static const struct stack *marker_stack(struct ledger *ledger, const char *name)
{
	const struct frame *frame = marker(ledger, name);
	return stack_table_intern(&ledger->stacks, &frame, 1);
}

// A hash is seeded already.
static const struct stack *find_stack(const struct ledger *ledger, uint64_t hash)
{
	struct table_probe probe = table_probe(&ledger->stacks_by_hash, hash);
	return table_next(&probe);
}

static void take_stack(struct ledger *ledger, const struct stack_record *record, size_t size)
{
	const size_t depth =
		(size - offsetof(struct stack_record, entries)) / sizeof(*record->entries);
	uint64_t hash = ledger->seed;
	for (size_t i = 0; i < depth; i++)
		hash = hash_with_frame(hash, &record->entries[i]);
	struct frame_list *list = &ledger->list;
	list->depth = 0;
	if (find_stack(ledger, hash) ||
	    stack_table_bytes(&ledger->stacks) + frame_table_bytes(&ledger->frames) >
	            MAX_STACK_BYTES ||
	    !function_table_decode_stack(&ledger->functions, record, size, &ledger->frames, list))
		return;
	if (depth == 0 || depth == MAX_FRAMES)
		frame_list_add(list, marker(ledger, depth == 0 ? "<engine>" : "<elided>"));
	table_add(&ledger->stacks_by_hash, hash,
	          (void *)stack_table_intern(&ledger->stacks, list->frames, list->depth));
}

static const struct stack *stack_of(struct ledger *ledger, uint64_t hash)
{
	if (hash == STACK_OF_OTHER_THREAD)
		return marker_stack(ledger, "<other-thread>");
	const struct stack *stack = find_stack(ledger, hash);
	ledger->stackless += !stack;
	return stack ? stack : marker_stack(ledger, "<unknown>");
}

static void add_to_total(struct ledger *ledger, struct allocation_total more)
{
	const uint64_t hash = hash_pair(more.stack->id, (uint64_t)more.pid << 1 | more.is_malloc);
	struct table_probe probe = table_probe(&ledger->total_index, hash);
	// An item is a place in the list, from 1.
	for (uintptr_t number; (number = (uintptr_t)table_next(&probe));) {
		struct allocation_total *total = &ledger->totals.items[number - 1];
		if (total->stack == more.stack && total->pid == more.pid &&
		    total->is_malloc == more.is_malloc) {
			total->bytes += more.bytes;
			total->count += more.count;
			return;
		}
	}
	APPEND(&ledger->totals, more);
	table_add(&ledger->total_index, hash, (void *)ledger->totals.count);
}

static struct process_books *books_of(struct ledger *ledger, const struct record_head *head)
{
	while (ledger->processes.count <= head->attachment_id)
		APPEND(&ledger->processes, NULL);
	struct process_books **books = &ledger->processes.items[head->attachment_id];
	if (!*books) {
		*books = xcalloc(1, sizeof(**books));
		(*books)->pid = (pid_t)head->pid;
	}
	return *books;
}

static void forget(struct ledger *ledger, size_t attachment_id)
{
	struct process_books *books = ledger->processes.items[attachment_id];
	if (!books)
		return;
	table_free(&books->births);
	arena_free(&books->arena);
	free(books);
	ledger->processes.items[attachment_id] = NULL;
}

static void set_birth(struct process_books *books, struct birth birth)
{
	const uint64_t hash = hash_pair(birth.addr, 0);
	struct table_probe probe = table_probe(&books->births, hash);
	struct birth *known;
	while ((known = table_next(&probe)) && known->addr != birth.addr)
		continue;
	if (!known && birth.size == 0)
		return;
	if (!known) {
		known = arena_alloc(&books->arena, sizeof(*known));
		table_add(&books->births, hash, known);
	}
	*known = birth;
}

void ledger_note_losses(struct ledger *ledger, uint32_t losses)
{
	// Threads send their events in any order.
	if ((int32_t)(losses - ledger->losses) <= 0)
		return;
	ledger->losses = losses;
	for (size_t id = 0; id < ledger->processes.count; id++)
		forget(ledger, id);
}

static void take_event(struct ledger *ledger, const struct allocation_event *event)
{
	ledger_note_losses(ledger, event->losses);
	if (event->kind == EVENT_TOO_COSTLY) {
		books_of(ledger, &event->head);
		forget(ledger, event->head.attachment_id);
		return;
	}
	const bool is_malloc = event->kind != EVENT_ALLOCATION;
	const struct stack *stack = event->size ? stack_of(ledger, event->stack) : NULL;
	if (stack && event->gain && ledger->keeps_totals)
		add_to_total(ledger, (struct allocation_total){stack, (pid_t)event->head.pid,
		                                               is_malloc, event->gain, 1});
	if (event->addr && event->losses == ledger->losses)
		set_birth(books_of(ledger, &event->head),
		          (struct birth){event->addr, event->size, stack, is_malloc});
}

bool ledger_take(void *context, const struct record_head *record, size_t size)
{
	struct ledger *ledger = context;
	if (record->kind == PROBE_RECORD_EVENT)
		take_event(ledger, (const struct allocation_event *)record);
	else if (record->kind == PROBE_RECORD_STACK)
		take_stack(ledger, (const struct stack_record *)record, size);
	else if (function_table_bytes(&ledger->functions) <= MAX_NAME_BYTES)
		function_table_add(&ledger->functions, (const struct name_record *)record,
		                   sizeof(struct named_function));
	return true;
}

// A process that has run another program has had several attachments, of which the last counts.
void ledger_visit_births(const struct ledger *ledger, pid_t pid, birth_fn *visit, void *context)
{
	const struct process_books *books = NULL;
	for (size_t id = 0; id < ledger->processes.count; id++)
		if (ledger->processes.items[id] && ledger->processes.items[id]->pid == pid)
			books = ledger->processes.items[id];
	for (size_t i = 0; books && i < books->births.capacity; i++) {
		const struct birth *birth = books->births.slots[i].item;
		if (birth && birth->size)
			visit(context, birth);
	}
}

void ledger_forget_births(struct ledger *ledger, const struct attachment_ends *ends)
{
	for (uint32_t id = 0; id < ledger->processes.count; id++)
		if (ledger->processes.items[id] && attachment_ends_find(ends, id))
			forget(ledger, id);
}

void ledger_take_totals(struct ledger *ledger, struct allocation_totals *totals)
{
	for (size_t i = 0; i < ledger->totals.count; i++)
		APPEND(totals, ledger->totals.items[i]);
	ledger->totals.count = 0;
	table_clear(&ledger->total_index);
}

void ledger_free(struct ledger *ledger)
{
	for (size_t id = 0; id < ledger->processes.count; id++)
		forget(ledger, id);
	free(ledger->processes.items);
	free(ledger->totals.items);
	free(ledger->list.frames);
	table_free(&ledger->total_index);
	table_free(&ledger->stacks_by_hash);
	stack_table_free(&ledger->stacks);
	frame_table_free(&ledger->frames);
	function_table_free(&ledger->functions);
}
