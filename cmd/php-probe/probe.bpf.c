// The kernel's side of php-probe: one program for each mode, run at every site of its probes.

#include "cmd/php-probe/bpf_uri.h"
#include "libcommon/kernel/bpf/guards.h"
#include "libcommon/kernel/bpf/heap.h"
#include "libcommon/kernel/bpf/stack.h"

enum {
	MAX_CALL_TOTALS = 1 << 20,
	MAX_OPEN_CALLS = 1 << 18,
	NEAR_CALLS = 128,
	PAGE_BYTES = 4096,
	STRING_TYPE_MASK = 0x7fff000f, // no flag is that high, but a name's letters are
};

// Both probes of a call fire in one C frame, so the stack pointer pairs them, in any fiber.
struct open_call {
	__u64 stack_pointer;
	__u64 name;
};

struct thread_row {
	struct guard_state guard;
	__u64 globals; // as at its last call
	__u64 heap;
	__u64 open_calls;
	struct open_call near_calls[NEAR_CALLS];
	union {
		struct {
			struct event_record event;
			char uri[MAX_TEXT]; // of the request that started last
		};
		struct stack_scratch scratch;
	};
};

static const struct thread_row new_thread;
THREAD_MAP(threads, struct thread_row, MAX_THREADS);

// Whether there is anything to record. If so, guards_end_hit() must follow.
INLINE bool begin_hit(struct user_registers *registers, struct hit *hit)
{
	if (!identify_hit(registers, hit))
		return false;
	hit->thread = row_of(&threads, hit, 0, &new_thread);
	if (!guards_begin_hit(registers, hit, hit->thread ? &hit->thread->guard : NULL))
		return false;
	hit->scratch = &hit->thread->scratch;
	return true;
}

// PHP gives exception-caught the class's zend_string where it promises a C string. Telling the
// two apart serves a release that mends this as well.
INLINE bool is_php_string(__u64 addr)
{
	const __u64 type_info = peek_word(addr) >> 32;
	const __u64 length = peek_word(text_of(addr) - sizeof(length));
	return (type_info & STRING_TYPE_MASK) == PHP_TYPE_STRING && length > 0 && length < 1 << 20;
}

INLINE void send_event(struct user_registers *registers, const struct hit *hit)
{
	struct event_record *event = &hit->thread->event;
	__u64 used = 0;
#pragma unroll
	for (int i = 0; i < MAX_ARGUMENTS; i++) {
		const struct operand *operand = &hit->site->arguments[i];
		__u64 value = argument(registers, operand);
		if (i == 0 && hit->site->probe == PROBE_EXCEPTION_CAUGHT && is_php_string(value))
			value = text_of(value);
		// PHP passes the text of a null string, whose address is small but not 0.
		if (!operand->is_text || value < PAGE_BYTES) {
			event->values[i] = operand->is_text ? TEXT_ABSENT : (__s32)value;
			continue;
		}
		const bool is_noted = i == REQUEST_URI && has_noted_uri(hit);
		long length = (is_noted ? bpf_probe_read_kernel_str(event->texts + used, MAX_TEXT,
		                                                    hit->thread->uri)
		                        : peek_text(event->texts + used, value)) -
		              1;
		OPAQUE(length);
		event->values[i] = TEXT_UNREADABLE;
		if (length >= 0 && length < MAX_TEXT) {
			event->values[i] = is_noted && length == 0 ? TEXT_ABSENT : length;
			used += (__u64)length;
		}
	}
	send(hit, PROBE_RECORD_EVENT, &event->head, offsetof(struct event_record, texts) + used);
}

SEC("uprobe.s")
int report_event(struct user_registers *registers)
{
	struct hit hit;
	if (!begin_hit(registers, &hit))
		return 0;
	if (hit.site->probe == PROBE_REQUEST_STARTUP && has_noted_uri(&hit))
		note_uri(registers, &hit, hit.thread->uri);
	if (control.probes >> hit.site->probe & 1)
		send_event(registers, &hit);
	guards_end_hit(&hit, &hit.thread->guard);
	return 0;
}

THREAD_MAP(call_totals, struct call_totals, MAX_CALL_TOTALS);
// A thread's are numbered from 0. Without fibers, the last one is the next to return.
THREAD_MAP(open_calls, struct open_call, MAX_OPEN_CALLS);
// The numbers of those beyond NEAR_CALLS, by stack pointer. Among thousands of suspended fibers, a
// search would cost the target milliseconds a call.
THREAD_MAP(far_places, __u64, MAX_OPEN_CALLS);

// memory_get_usage(), or 0 if it is not known.
INLINE __s64 memory_in_use(const struct hit *hit)
{
	struct thread_row *thread = hit->thread;
	if (!thread->heap && hit->globals)
		thread->heap = find_heap(hit);
	return thread->heap ? (__s64)peek_word(thread->heap + HEAP_SIZE) : 0;
}

// The probe's own arguments are the cheapest, but call every file's top level "main" and do not
// tell closures or anonymous classes apart.
INLINE __u64 name_callee(struct user_registers *registers, const struct hit *hit)
{
	const struct probe_site *site = hit->site;
	struct name_record *name = &hit->scratch->name;
	name->kind = NAME_FUNCTION;
	name->line = name->class_line = 0;
	const __u64 size = fill_name(name, argument(registers, &site->arguments[CALLED_CLASS]),
	                             argument(registers, &site->arguments[CALLED_FUNCTION]), 0);
	// Its last four bytes come before its own NUL and the empty file's.
	__u64 tail_at = size - offsetof(struct name_record, texts) - sizeof("main") - 1;
	OPAQUE(tail_at);
	if (!hit->globals || tail_at > sizeof(name->texts) - sizeof("main"))
		return size;
	const char *tail = name->texts + tail_at;
	if (!name->has_anonymous_class && tail[3] != '}' &&
	    (tail[0] != 'm' || tail[1] != 'a' || tail[2] != 'i' || tail[3] != 'n'))
		return size;
	const __u64 frame = current_frame(hit);
	return name_function(hit, peek_word(frame + hit->offsets->ex_func), false);
}

// The first few are in the thread's row, which saves a lookup.
INLINE struct open_call *open_call_at(const struct hit *hit, __u64 place,
                                      const struct open_call *fresh)
{
	OPAQUE(place);
	if (place < NEAR_CALLS)
		return &hit->thread->near_calls[place];
	return row_of(&open_calls, hit, place, fresh);
}

INLINE bool note_place(const struct hit *hit, __u64 stack_pointer, __u64 place)
{
	if (place < NEAR_CALLS)
		return true;
	__u64 *row = row_of(&far_places, hit, stack_pointer, &place);
	if (row)
		*row = place;
	return row != NULL;
}

INLINE void open_call(struct user_registers *registers, const struct hit *hit)
{
	struct thread_row *thread = hit->thread;
	const __u64 name_size = name_callee(registers, hit);
	if (!name_size)
		return;
	const struct open_call call = {registers->words[STACK_POINTER], hit->scratch->name.id};
	struct call_totals *totals = row_of(&call_totals, hit, call.name, NULL);
	if (!totals) {
		if (!send_name(hit, name_size))
			return;
		const struct call_totals fresh = {0};
		totals = row_of(&call_totals, hit, call.name, &fresh);
	}
	struct open_call *place = open_call_at(hit, thread->open_calls, &call);
	if (!totals || !place || !note_place(hit, call.stack_pointer, thread->open_calls)) {
		lose(LOSS_TABLE_FULL);
		return;
	}
	*place = call;
	thread->open_calls++;
	totals->calls++;
	if (totals->open_calls == 0) {
		totals->opened_memory = memory_in_use(hit);
		totals->opened_ns = bpf_ktime_get_ns();
	}
	totals->open_calls++;
}

struct closing {
	struct hit hit;
	__u64 count;         // of the open calls to look among
	__u64 stack_pointer; // of the one to close, or 0 for all
};

static long close_if_chosen(__u64 from_last, struct closing *closing)
{
	const struct hit *hit = &closing->hit;
	const __u64 place = closing->count - 1 - from_last;
	struct open_call *call = open_call_at(hit, place, NULL);
	if (!call || (closing->stack_pointer && call->stack_pointer != closing->stack_pointer))
		return 0;
	struct call_totals *totals = row_of(&call_totals, hit, call->name, NULL);
	if (totals && --totals->open_calls == 0) {
		totals->total_ns += bpf_ktime_get_ns() - totals->opened_ns;
		const __s64 memory = memory_in_use(hit);
		if (memory && totals->opened_memory)
			totals->memory_delta += memory - totals->opened_memory;
		else
			totals->lacks_memory = true;
	}
	if (place >= NEAR_CALLS)
		delete_row(&far_places, hit, call->stack_pointer);
	const __u64 last_place = --hit->thread->open_calls;
	if (!closing->stack_pointer)
		return 0;
	const struct open_call *last =
		place < last_place ? open_call_at(hit, last_place, NULL) : NULL;
	if (!last)
		return 1;
	*call = *last;
	if (place < NEAR_CALLS && last_place >= NEAR_CALLS)
		delete_row(&far_places, hit, call->stack_pointer);
	note_place(hit, call->stack_pointer, place);
	return 1;
}

// A stack pointer of 0 closes all.
INLINE void close_calls(const struct hit *hit, __u64 stack_pointer)
{
	struct closing closing = {*hit, hit->thread->open_calls, stack_pointer};
	if (stack_pointer && closing.count > NEAR_CALLS) {
		const __u64 *place = row_of(&far_places, hit, stack_pointer, NULL);
		closing.count = place ? *place + 1 : NEAR_CALLS;
	}
	bpf_loop((__u32)closing.count, close_if_chosen, &closing, 0);
}

// In a library, the probes outlast an exec, but the calls and the heap do not.
INLINE void forget_last_program(const struct hit *hit)
{
	struct hit without_memory = *hit;
	without_memory.globals = 0;
	hit->thread->heap = 0;
	hit->thread->globals = hit->globals;
	close_calls(&without_memory, 0);
}

SEC("uprobe.s")
int count_call(struct user_registers *registers)
{
	struct hit hit;
	if (!begin_hit(registers, &hit))
		return 0;
	if (hit.thread->globals != hit.globals)
		forget_last_program(&hit);
	const __u64 stack_pointer = registers->words[STACK_POINTER];
	if (hit.site->probe == PROBE_FUNCTION_ENTRY)
		open_call(registers, &hit);
	else
		close_calls(&hit, hit.site->probe == PROBE_BAILOUT ? 0 : stack_pointer);
	guards_end_hit(&hit, &hit.thread->guard);
	return 0;
}

// The innermost has only just been entered, so it gets its function's first line.
INLINE enum walk_end visit_frame(const struct hit *hit, __u64 frame, bool is_delegating)
{
	(void)frame;
	struct stack_entry entry = {.is_delegating = is_delegating};
	if (!describe_frame(hit, &entry))
		return WALK_LOST;
	if (hit->scratch->walk.depth == 0)
		entry.line = hit->scratch->name.line;
	return add_entry(hit, entry) || lose(LOSS_TOO_DEEP) ? WALK_UNDER_WAY : WALK_LOST;
}

SEC("uprobe.s")
int report_stack(struct user_registers *registers)
{
	struct hit hit;
	if (!begin_hit(registers, &hit))
		return 0;
	const enum walk_end end = walk_stack(&hit, current_frame(&hit));
	if (end == WALK_UNDER_WAY)
		lose(LOSS_TOO_DEEP);
	else if (end == WALK_WHOLE)
		send_stack(&hit);
	guards_end_hit(&hit, &hit.thread->guard);
	return 0;
}
