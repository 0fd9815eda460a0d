// For the kernel's side: walks PHP's stack, sends it unless the loader has it, and runs the rules
// on its frames.
#pragma once

#include "libcommon/kernel/bpf/stack.h"
#include "libcommon/kernel/exact/thread.h"

ARRAY_MAP(rules, struct exact_rules, 1);
MAP(bindings, BPF_MAP_TYPE_HASH, 0, __u64, __u16, RULE_MAX_BINDINGS); // by a function's key

INLINE const struct exact_rules *find_rules(void)
{
	const __u32 only = 0;
	return bpf_map_lookup_elem(&rules, &only);
}

// The host of the machine.
typedef struct machine_row *machine_handle;

#define MACHINE_FUNCTION __attribute__((noinline))
#define MACHINE_INLINE INLINE
#define MACHINE_BOUND(variable) OPAQUE(variable)
#define machine_of(handle) ((struct rule_machine *)(handle))
#define machine_program(machine) ((const struct rule_program *)find_rules())
#define machine_copy(machine, into, size, addr) peek(into, (__u32)(size), addr)

enum {
	MACHINE_MAX_CHAIN = 32,
	MACHINE_MAX_VARIABLES = 128,
	MACHINE_MAX_ANCESTORS = 16,
};

// C's strings are in pages that the process has written.
#define machine_copy_text(machine, into, size, addr) \
	bpf_probe_read_user_str(into, (__u32)(size), (const void *)(addr))

INLINE __u64 machine_frame_addr(machine_handle host, __u64 index)
{
	OPAQUE(index);
	return host && index < MAX_FRAMES && index < host->frame_count ? host->frame_addrs[index]
	                                                               : 0;
}

#include "libcommon/target/rules/machine.h"

// As rules_name_key() gives it for that string, or 0.
MACHINE_FUNCTION __u64 key_of_name(machine_handle host, __u64 string)
{
	struct rule_machine *m = machine_of(host);
	if (!m || !string || !peek(&m->string, sizeof(m->string), string))
		return 0;
	__u64 len = m->string.len;
	OPAQUE(len);
	if (len > RULE_MAX_NAME)
		return 0;
	m->name[len / sizeof(__u64)] = 0;
	if (!peek(m->name, (__u32)len, text_of(string)))
		return 0;
	const __u64 end = *(volatile __u64 *)&m->string.len;
	__u64 key = 0;
	for (__u64 i = 0; i < RULE_MAX_NAME / sizeof(__u64) && i * sizeof(__u64) < end; i++)
		key = rule_key_add(key, m->name[i]);
	return key;
}

INLINE __u16 find_binding(const struct exact_hit *hit, __u64 function)
{
	struct function_head head;
	if (!peek(&head, sizeof(head), function) || !head.name)
		return 0;
	const __u64 class =
		head.scope
			? key_of_name(hit->host, peek_word(head.scope + hit->hit.offsets->ce_name))
			: 0;
	__u64 key = rule_function_key(class, key_of_name(hit->host, head.name));
	const __u16 *binding = bpf_map_lookup_elem(&bindings, &key);
	key = rule_function_key(class, 0);
	if (!binding && class)
		binding = bpf_map_lookup_elem(&bindings, &key);
	return binding ? *binding : 0;
}

// PHP frees no named function before its request ends. A closure, or a file's top level, may give
// its address to another, and is known by its name and place as well.
INLINE __u64 key_of_frame(const struct hit *hit, __u64 function, __u32 call_info)
{
	const struct php_offsets *offsets = hit->offsets;
	const __u64 key =
		mix(function + (hit->thread->epoch << 48), frame_op(hit) + hit->generation);
	if (!(call_info & (offsets->call_code | offsets->call_closure)))
		return key;
	__u64 names[2] = {0}, place[2];
	if (call_info & offsets->call_closure)
		peek(names, sizeof(names), function + offsetof(struct function_head, name));
	peek(place, sizeof(place), function + offsets->fn_filename);
	return mix(mix(mix(key, names[0] + place[1]), names[1]), place[0]);
}

INLINE bool learn_frame(const struct exact_hit *exact, __u64 function, struct known_frame *known)
{
	const struct hit *hit = &exact->hit;
	struct stack_entry entry;
	known->key = 0;
	if (!describe_frame(hit, &entry))
		return false;
	known->name = entry.name;
	known->is_user = hit->scratch->name.kind != NAME_INTERNAL;
	// A built-in's code is named just before its module.
	known->line =
		known->is_user
			? entry.line
			: (__u32)peek_word(function + hit->offsets->fn_module - sizeof(__u64));
	known->binding = find_binding(exact, function);
	return true;
}

INLINE struct function_role role_of(__u16 binding)
{
	const struct exact_rules *all = find_rules();
	return all ? all->roles[binding % RULE_MAX_BINDINGS] : (struct function_role){0};
}

// A built-in further out is a call of its own, which has its own probes.
INLINE void offer_to_rules(const struct exact_hit *exact, __u64 addr, __u32 call_info,
                           const struct known_frame *known)
{
	struct machine_row *host = exact->host;
	struct thread_row *thread = exact->hit.thread;
	__u64 index = host->frame_count;
	OPAQUE(index);
	if (index >= MAX_FRAMES)
		return;
	host->frame_count++;
	host->frame_addrs[index] = !known->name ? 0
	                           : call_info & exact->hit.offsets->call_generator
	                                   ? FRAME_IS_GENERATOR
	                                   : addr;
	const struct rule_frame frame = {addr, (__u32)index, known->binding, known->is_user};
	if (index == 0) {
		thread->innermost = *known;
		thread->innermost_function = frame_word(&exact->hit, exact->hit.offsets->ex_func);
	}
	if (known->is_user)
		thread->outermost = frame;
	if (!known->binding)
		return;
	const struct function_role role = role_of(known->binding);
	const bool is_in_call = exact->hit.site->probe == PROBE_CALL_BEGIN;
	if (role.has_request || (role.has_call && is_in_call && (index == 0 || known->is_user)))
		machine_add_frame(&host->machine, frame);
}

// A stack that is too deep is cut short: its innermost frames say where a call is.
INLINE enum walk_end visit_frame(const struct hit *hit, __u64 frame, bool is_delegating)
{
	const struct exact_hit *exact = (const void *)hit;
	struct thread_row *thread = hit->thread;
	const __u64 function = frame_word(hit, hit->offsets->ex_func);
	const __u32 call_info = (__u32)frame_word(hit, hit->offsets->ex_this + sizeof(__u64));
	const __u64 key = key_of_frame(hit, function, call_info);
	struct known_frame *known = &thread->known[key % KNOWN_FRAMES];
	if (known->key != key && !learn_frame(exact, function, known))
		return WALK_LOST;
	known->key = key;
	offer_to_rules(exact, frame, call_info, known);
	const struct stack_entry entry = {known->name, known->is_user ? known->line : 0,
	                                  is_delegating};
	if (!add_entry(hit, entry))
		return WALK_WHOLE;
	if (entry.name)
		thread->stack_hash = stack_hash_add(thread->stack_hash, &entry);
	return WALK_UNDER_WAY;
}

INLINE void begin_sighting(const struct exact_hit *exact)
{
	struct rule_machine *machine = &exact->host->machine;
	machine->places = exact->facts->places;
	machine_begin(machine);
	exact->host->frame_count = 0;
	machine->is_served = is_in_server(&exact->hit);
	machine->is_routed = exact->hit.thread->has_route;
}

INLINE void offer_outermost(const struct exact_hit *exact, struct rule_frame frame)
{
	const struct exact_rules *all = find_rules();
	frame.binding = all ? all->program.outermost_binding : 0;
	if (frame.binding)
		machine_add_frame(&exact->host->machine, frame);
}

// Lists the frames that the rules are to see. False if some could not be read.
INLINE bool list_frames(struct exact_hit *exact, __u64 innermost)
{
	struct thread_row *thread = exact->hit.thread;
	thread->stack_hash = control.seed;
	thread->innermost = (struct known_frame){0};
	thread->outermost = (struct rule_frame){0};
	if (walk_stack(&exact->hit, innermost) == WALK_LOST)
		return false;
	// In a server, those rows are tried only once, at the end of the script.
	if (!is_in_server(&exact->hit) && thread->outermost.addr && !exact->hit.scratch->walk.frame)
		offer_outermost(exact, thread->outermost);
	return true;
}

// Returns the hash by which the loader knows the stack that was listed, or 0.
INLINE __u64 share_stack(const struct hit *hit)
{
	const __u64 hash = hit->thread->stack_hash;
	if (is_sent(hit, hash))
		return hash;
	if (!send_stack(hit))
		return 0;
	note_sent(hit, hash);
	return hash;
}

static long run_row(__u64 index, machine_handle *host)
{
	(void)index;
	return !machine_run_next_row(*host);
}

// Runs the rules, and sends what they find with the event, whose other fields are set.
INLINE bool send_sight(struct exact_hit *exact, enum event_kind kind, struct sight_event *event)
{
	machine_handle host = exact->host;
	bpf_loop(MAX_ROWS_OF_A_STACK, run_row, &host, 0);
	exact->hit.thread->has_route |= host->machine.has_route;
	__u64 size = host->machine.found_size;
	OPAQUE(size);
	if (size > sizeof(event->found))
		size = 0;
	bpf_probe_read_kernel(event->found, (__u32)size, host->machine.found);
	// A call's time is not to include ours.
	struct hit now = exact->hit;
	if (kind == EVENT_CALL_BEGIN)
		now.began_ns = bpf_ktime_get_ns();
	return send_event(&now, kind, &event->head, offsetof(struct sight_event, found) + size);
}
