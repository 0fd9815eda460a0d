// The kernel's side of --exact: one program, run at every site.
//
// It pairs nothing. A call's two events name its frame, which no other open call has, in any fiber.

#include "libcommon/kernel/bpf/heap.h"
#include "libcommon/kernel/exact/cpu_time.h"
#include "libcommon/kernel/exact/sighting.h"

enum {
	// Of function_find_entry(), from a function's start.
	MAX_ENTRY_DISTANCE = 176,
	// Of a request that has shown no route.
	MAX_LOOKS = 8,
	LOWEST_POINTER = 1 << 16,
};

// The scratch, once its stack has been sent.
INLINE struct sight_event *new_event(const struct hit *hit, __u64 frame, __u64 stack)
{
	struct sight_event *event = (void *)hit->scratch;
	event->frame = frame;
	event->stack = stack;
	event->statement = 0;
	return event;
}

INLINE void begin_request(struct exact_hit *exact, bool is_late)
{
	const struct hit *hit = &exact->hit;
	struct thread_row *thread = hit->thread;
	const struct exact_rules *all = find_rules();
	thread->epoch++;
	thread->looks = thread->has_route = 0;
	thread->has_cpu_time = !is_late && read_cpu_time(hit, &thread->began_cpu_ns);
	begin_sighting(exact);
	machine_add_frame(&exact->host->machine,
	                  (struct rule_frame){.binding = all ? all->program.sapi_binding : 0});
	struct sight_event *event = new_event(hit, 0, 0);
	event->is_late = is_late;
	event->is_in_server = is_in_server(hit);
	thread->is_in_request = send_sight(exact, EVENT_REQUEST_BEGIN, event);
}

INLINE void end_request(const struct exact_hit *exact)
{
	const struct hit *hit = &exact->hit;
	struct thread_row *thread = hit->thread;
	if (!thread->is_in_request)
		return;
	struct request_end_event event = {.cpu_ns = -1};
	__s64 cpu_ns = 0;
	if (thread->has_cpu_time && read_cpu_time(hit, &cpu_ns))
		event.cpu_ns = cpu_ns - thread->began_cpu_ns;
	event.peak_bytes = thread->heap ? peek_word(thread->heap + HEAP_PEAK) : 0;
	event.status = (__u32)peek_word(exact->facts->status);
	thread->is_in_request = false;
	send_event(hit, EVENT_REQUEST_END, &event.head, sizeof(event));
}

// Of a zval, through a reference. 0 if it has another type.
INLINE __u64 value_at(__u64 addr, enum php_type type)
{
	struct php_zval value;
	peek(&value, sizeof(value), addr);
	if (value.type == PHP_TYPE_REFERENCE)
		peek(&value, sizeof(value), value.value + sizeof(struct php_gc));
	return value.type == type ? value.value : 0;
}

INLINE __u64 find_statement(const struct exact_hit *exact, __u64 frame, enum statement_key key)
{
	const struct rule_places *places = &exact->facts->places;
	const __u64 first = frame + places->ex_slots;
	struct php_zval this;
	if (key == KEY_NONE || key == KEY_RESULT ||
	    !peek(&this, sizeof(this), frame + places->ex_this))
		return 0;
	if (key == KEY_OBJECT)
		return this.type == PHP_TYPE_OBJECT ? this.value : value_at(first, PHP_TYPE_OBJECT);
	// That zval also has the number of arguments.
	const bool has_connection = this.u2 > 2;
	const __u64 name = value_at(first + has_connection * sizeof(this), PHP_TYPE_STRING);
	const __u64 size = name ? fill_name(&exact->hit.scratch->name, 0, text_of(name), 0) : 0;
	return size ? mix(exact->hit.scratch->name.id, has_connection ? peek_word(first) : 0) : 0;
}

// One built-in may do its work by calling another's code.
INLINE bool is_own_entry(struct user_registers *registers, const struct known_frame *frame)
{
	return frame->binding && !frame->is_user &&
	       (__u32)registers->words[INSTRUCTION_POINTER] - frame->line < MAX_ENTRY_DISTANCE;
}

INLINE void begin_call(struct user_registers *registers, struct exact_hit *exact, __u64 frame)
{
	const struct hit *hit = &exact->hit;
	struct thread_row *thread = hit->thread;
	if (!is_own_entry(registers, &thread->innermost))
		return;
	const enum statement_key key = role_of(thread->innermost.binding).statement_key;
	const __u64 stack = share_stack(hit);
	hit->scratch->name.kind = hit->scratch->name.line = 0;
	const __u64 statement = find_statement(exact, frame, key);
	struct sight_event *event = new_event(hit, frame, stack);
	event->statement = statement;
	event->function = thread->innermost_function;
	thread->has_lost |= !stack;
	send_sight(exact, EVENT_CALL_BEGIN, event);
	const struct rule_machine *machine = &exact->host->machine;
	if (key != KEY_RESULT && !machine->sought_slot)
		return;
	thread->watched_frame = frame;
	thread->wants_result = key == KEY_RESULT;
	thread->sought_slot = machine->sought_slot;
	thread->sought_base = machine->sought_base;
}

static long send_member(__u64 index, struct hit *hit)
{
	struct member_event *event = (void *)hit->scratch;
	if (!peek(&event->word, sizeof(event->word),
	          hit->thread->sought_base + index * sizeof(__u64)))
		return 1;
	if (event->word < LOWEST_POINTER || event->word >> 48)
		return 0;
	__u64 size = (__u64)bpf_probe_read_user_str(event->text, MAX_TEXT, (void *)event->word);
	event->index = (__u32)index;
	event->slot = hit->thread->sought_slot;
	OPAQUE(size);
	return size > 1 && size <= MAX_TEXT &&
	       !send_event(hit, EVENT_MEMBER, &event->head,
	                   offsetof(struct member_event, text) + size);
}

// A caller that is PHP code has had the result put into one of its own slots.
INLINE __u64 find_result(const struct hit *hit, __u64 frame)
{
	const __u64 caller = peek_word(frame + hit->offsets->ex_prev);
	struct php_op op;
	if ((__u8)peek_word(peek_word(caller + hit->offsets->ex_func)) == PHP_INTERNAL_FUNCTION ||
	    !peek(&op, sizeof(op), peek_word(caller + hit->offsets->ex_opline)))
		return 0;
	return value_at(caller + op.result, PHP_TYPE_OBJECT);
}

INLINE const struct process_facts *find_facts(const struct hit *hit)
{
	const struct thread_key key = {.attachment_id = hit->attachment_id};
	return bpf_map_lookup_elem(&facts, &key);
}

INLINE void end_call(struct hit *hit)
{
	struct thread_row *thread = hit->thread;
	struct call_end_event event = {.frame = current_frame(hit)};
	event.function = peek_word(event.frame + hit->offsets->ex_func);
	if (event.frame == thread->watched_frame) {
		thread->watched_frame = 0;
		event.result = thread->wants_result ? find_result(hit, event.frame) : 0;
		const struct process_facts *known = find_facts(hit);
		const __u32 words =
			known ? known->searched_words[thread->sought_slot % RULE_MAX_OFFSETS] : 0;
		hit->scratch = row_of(&scratches, hit, 0, NULL);
		if (hit->scratch)
			bpf_loop(words, send_member, hit, 0);
	}
	send_event(hit, EVENT_CALL_END, &event.head, sizeof(event));
}

// PHP passes no exception when it throws one on from a call to its caller.
INLINE __u64 thrown_class(struct user_registers *registers, const struct exact_hit *exact)
{
	__u64 object = registers->words[FIRST_ARGUMENT];
	if (object && exact->facts->throws_zval)
		object = peek_word(object);
	return object ? peek_word(object + offsetof(struct php_object, class)) : 0;
}

INLINE void note_exception(struct exact_hit *exact, __u64 frame, __u64 class)
{
	const struct hit *hit = &exact->hit;
	const __u64 stack = share_stack(hit);
	struct name_record *name = &hit->scratch->name;
	name->kind = NAME_FUNCTION;
	name->line = 0;
	const __u64 size = fill_name(name, 0, text_of(peek_word(class + hit->offsets->ce_name)), 0);
	const __u64 id = size && send_name(hit, size) ? name->id : 0;
	struct sight_event *event = new_event(hit, frame, stack);
	event->class_name = id;
	hit->thread->has_lost |= !stack || !id;
	send_sight(exact, EVENT_EXCEPTION, event);
}

INLINE void look_at_stack(struct user_registers *registers, struct exact_hit *exact)
{
	const struct hit *hit = &exact->hit;
	struct thread_row *thread = hit->thread;
	const __u32 probe = hit->site->probe;
	const __u64 class = probe == PROBE_EXCEPTION ? thrown_class(registers, exact) : 0;
	if (probe == PROBE_EXCEPTION && !class)
		return;
	const __u64 frame = current_frame(hit);
	begin_sighting(exact);
	if (!list_frames(exact, frame))
		thread->has_lost = true;
	else if (probe == PROBE_CALL_BEGIN)
		begin_call(registers, exact, frame);
	else if (probe == PROBE_EXCEPTION)
		note_exception(exact, frame, class);
	else if (exact->host->machine.frame_count > 0)
		send_sight(exact, EVENT_LOOK, new_event(hit, frame, share_stack(hit)));
}

// WordPress keeps its route there.
INLINE void look_at_globals(struct exact_hit *exact)
{
	begin_sighting(exact);
	offer_outermost(exact, (struct rule_frame){.is_user = true});
	send_sight(exact, EVENT_LOOK, new_event(&exact->hit, 0, 0));
}

INLINE void take_hit(struct user_registers *registers, struct exact_hit *exact)
{
	struct hit *hit = &exact->hit;
	struct thread_row *thread = hit->thread;
	const __u32 probe = hit->site->probe;
	// Its call began unseen.
	if (probe == PROBE_CALL_END)
		return;
	if (probe == PROBE_REQUEST_END) {
		end_request(exact);
		return;
	}
	if (probe == PROBE_REQUEST_CLOSING) {
		thread->heap = find_heap(hit);
		if (!thread->is_in_request || thread->has_route || !is_in_server(hit))
			return;
	}
	// A command-line worker serves many requests within one of PHP's.
	if (probe == PROBE_LOOK && is_in_server(hit) &&
	    (thread->has_route || thread->looks++ >= MAX_LOOKS))
		return;
	hit->scratch = row_of(&scratches, hit, 0, new_row);
	exact->host = row_of(&machines, hit, 0, new_row);
	if (!hit->scratch || !exact->host) {
		thread->has_lost = !lose(LOSS_TABLE_FULL);
		return;
	}
	if (probe == PROBE_REQUEST_BEGIN || !thread->is_in_request)
		begin_request(exact, probe != PROBE_REQUEST_BEGIN);
	if (probe == PROBE_REQUEST_CLOSING)
		look_at_globals(exact);
	else if (probe != PROBE_REQUEST_BEGIN)
		look_at_stack(registers, exact);
}

ARRAY_MAP(client_states, __u32, MISSED_CLIENT + 1);

// Also before counting begins, which then waits for that client's probes. False at any other probe.
INLINE bool note_client(const struct hit *hit)
{
	const __u32 client = hit->site->probe - PROBE_CLIENT_SETUP;
	if (client >= MAX_CLIENTS)
		return false;
	__u32 *state = bpf_map_lookup_elem(&client_states, &client);
	if (!state || *state == CLIENT_PROBED)
		return true;
	if (*state == CLIENT_UNUSED)
		*state = CLIENT_USED;
	const __u32 missed = MISSED_CLIENT;
	if (control.is_stopped || !hit->thread)
		return true;
	hit->thread->has_lost = true;
	bpf_map_update_elem(&client_states, &missed, &(__u32){CLIENT_USED}, 0);
	return true;
}

SEC("uprobe.s")
int count_exactly(struct user_registers *registers)
{
	struct exact_hit exact = {0};
	struct hit *hit = &exact.hit;
	if (!identify_hit(registers, hit))
		return 0;
	hit->thread = row_of(&threads, hit, 0, new_row);
	const bool is_setup = note_client(hit);
	if (!guards_begin_hit(registers, hit, hit->thread ? &hit->thread->guard : NULL))
		return 0;
	hit->globals = hit->thread->globals;
	// Half of all hits, which need no facts.
	if (hit->site->probe == PROBE_CALL_END && hit->globals) {
		end_call(hit);
	} else if (!is_setup && (exact.facts = find_facts(hit))) {
		hit->globals = hit->thread->globals = exact.facts->places.executor_globals;
		take_hit(registers, &exact);
	}
	guards_end_hit(hit, &hit->thread->guard);
	return 0;
}
