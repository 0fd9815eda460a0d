// The kernel's side of watching allocations: one program, run at every site.
//
// A return probe rewrites the C stack, which fibers switch and a fatal error unwinds, so there is
// none. A small block is the head of its free list, which is read as its allocation begins. Any
// other address is taken from an ordinary probe on a `ret`.

#include "libcommon/kernel/allocations/known_frames.h"
#include "libcommon/kernel/allocations/own_globals.h"

enum {
	REGISTER_RESULT = 10,
	REGISTER_RCX = 11,
	REGISTER_RDX = 12,
	REGISTER_RSI = 13,

	METHOD_IN_SAPI_GLOBALS = 8,

	// Of PHP's allocator.
	PAGE_BYTES = 4096,
	LARGEST_SMALL_SIZE = 3072,
	LARGEST_RUN_SIZE = CHUNK_SIZE - PAGE_BYTES,
	MAP_BIN_MASK = 0x1f,
	MAP_PAGES_MASK = 0x3ff,
	MAX_HUGE_BLOCKS = 1 << 16,
	MAX_TEXT_PIECES = 1 << 18,

	// Of glibc's.
	MALLOC_ALIGNMENT = 16,
	MALLOC_SMALLEST_SIZE = 32,
	MALLOC_FLAGS = 7,
	LOWEST_POINTER = 1 << 16,
};

// No allocation of as much can succeed.
#define IMPOSSIBLE_SIZE (1ULL << 46)

static const struct thread_row new_thread;
THREAD_MAP(threads, struct thread_row, MAX_THREADS);
THREAD_MAP(facts, struct allocator_facts, MAX_THREADS);
// The id of each thread's last attachment, by its tid.
MAP(attachments, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, __u32, __u32, MAX_THREADS);

INLINE bool wants_births(void)
{
	return control.probes >> ALLOCATION_RETURN & 1;
}

INLINE void send_event(const struct hit *hit, __u64 addr)
{
	struct allocation_event *event = &hit->thread->event;
	hit->thread->is_waiting = false;
	event->addr = addr;
	event->losses = (__u32)control.losses[LOSS_BUFFER_FULL];
	send(hit, PROBE_RECORD_EVENT, &event->head, sizeof(*event));
}

// One that is still waiting has failed, and never returned.
INLINE void begin_event(const struct hit *hit, enum allocation_event_kind kind, __u64 size,
                        __u64 old_size)
{
	struct allocation_event *event = &hit->thread->event;
	event->kind = kind;
	event->size = size;
	event->gain = size > old_size ? size - old_size : 0;
}

// Bins are 8 bytes apart up to 64, and then there are four to each doubling.
INLINE __u64 bin_of_size(__u64 size)
{
	if (size <= 64)
		return (size - 1) / 8;
	const __u64 shift =
		4 + (size > 128) + (size > 256) + (size > 512) + (size > 1024) + (size > 2048);
	return ((size - 1) >> shift) + 4 * (shift - 3);
}

INLINE __u64 size_of_bin(__u64 bin)
{
	return bin < 8 ? 8 * (bin + 1) : (bin % 4 + 5) << (bin / 4 + 2);
}

struct huge_search {
	__u64 block;
	__u64 record;
	__u64 size;
};

static long try_huge_record(__u64 index, struct huge_search *search)
{
	(void)index;
	__u64 words[3]; // the block, its size and the next record
	if (!peek(words, sizeof(words), search->record))
		return 1;
	search->record = words[2];
	search->size = words[0] == search->block ? words[1] : 0;
	return search->size != 0;
}

INLINE __u64 size_of_block(const struct allocator_facts *allocator, __u64 block)
{
	const __u64 place = block % CHUNK_SIZE;
	if (!block)
		return 0;
	if (place == 0) {
		struct huge_search search = {
			block, peek_word(allocator->heap + allocator->huge_list_offset), 0};
		bpf_loop(MAX_HUGE_BLOCKS, try_huge_record, &search, 0);
		return search.size;
	}
	__s32 entry; // negative for a run of small blocks
	peek(&entry, sizeof(entry),
	     block - place + allocator->page_map_offset + place / PAGE_BYTES * sizeof(entry));
	return entry < 0 ? size_of_bin(entry & MAP_BIN_MASK)
	                 : (__u64)(entry & MAP_PAGES_MASK) * PAGE_BYTES;
}

struct text_search {
	char *room;
	__u64 text;
	__u64 length;
};

static long measure_piece(__u64 index, struct text_search *search)
{
	const long size = peek_text(search->room, search->text + index * (MAX_TEXT - 1));
	search->length = index * (MAX_TEXT - 1) + (size > 0 ? (__u64)size - 1 : 0);
	return size != MAX_TEXT;
}

INLINE __u64 text_length(const struct hit *hit, __u64 text)
{
	struct text_search search = {hit->scratch->name.texts, text, 0};
	bpf_loop(MAX_TEXT_PIECES, measure_piece, &search, 0);
	return search.length;
}

INLINE __u64 wanted_size(struct user_registers *registers, const struct hit *hit)
{
	const __u64 a = registers->words[FIRST_ARGUMENT], b = registers->words[REGISTER_RSI],
		    c = registers->words[REGISTER_RDX], d = registers->words[REGISTER_RCX];
	switch (hit->site->probe) {
	case ALLOCATION_OF_CONSTANT:
		return (__u64)hit->site->arguments[0].value;
	case ALLOCATION_OF_SIZE:
	case MALLOC_OF_SIZE:
		return a;
	case ALLOCATION_OF_PRODUCT:
	case MALLOC_OF_PRODUCT:
		return a * b;
	case ALLOCATION_OF_SUM:
		return a * b + c;
	case ALLOCATION_OF_LENGTH:
		return b + 1;
	case ALLOCATION_OF_TEXT:
		return text_length(hit, a) + 1;
	case REALLOCATION_TO_SUM:
		return b * c + d;
	case MALLOC_POSIX_ALIGNED:
		return c;
	default:
		return b;
	}
}

// These return whether there is an event that wants a stack. Its address is set if it is known.
INLINE bool begin_allocation(struct user_registers *registers, const struct hit *hit, __u64 wanted)
{
	struct thread_row *thread = hit->thread;
	const struct allocator_facts *allocator = &thread->facts;
	const bool is_new = hit->site->probe < REALLOCATION_TO_SIZE;
	const __u64 bin =
		bin_of_size(wanted < allocator->smallest_size ? allocator->smallest_size : wanted);
	const bool is_small = wanted <= LARGEST_SMALL_SIZE;
	const __u64 size = is_small ? size_of_bin(bin) : wanted + -wanted % PAGE_BYTES;
	const __u64 old_size =
		is_new ? 0 : size_of_block(allocator, registers->words[FIRST_ARGUMENT]);
	thread->runs_php |= !allocator->threads.buckets;
	// A small block moves to a smaller bin only if it would leave room to spare there.
	const bool stays_in_bin = wanted == size && old_size <= LARGEST_SMALL_SIZE &&
	                          old_size == size_of_bin(bin + 1) && is_small;
	if (size == old_size || stays_in_bin || (size < old_size && !wants_births()))
		return false;
	begin_event(hit, EVENT_ALLOCATION, size, old_size);
	thread->event.addr = is_new && is_small && wants_births()
	                             ? peek_word(allocator->heap + allocator->free_slots_offset +
	                                         bin * sizeof(__u64))
	                             : 0;
	return true;
}

INLINE void note_free(const struct hit *hit, __u64 block)
{
	if (!block || !wants_births())
		return;
	begin_event(hit, EVENT_MALLOC_FREE, 0, 0);
	send_event(hit, block);
}

// What needs no more than the usual alignment is left to malloc().
INLINE bool begin_malloc(struct user_registers *registers, const struct hit *hit, __u64 wanted)
{
	const __u32 probe = hit->site->probe;
	const __u64 a = registers->words[FIRST_ARGUMENT], b = registers->words[REGISTER_RSI];
	if ((probe == MALLOC_ALIGNED && a <= MALLOC_ALIGNMENT) ||
	    (probe == MALLOC_POSIX_ALIGNED && b <= MALLOC_ALIGNMENT) ||
	    (probe == MALLOC_REALLOC_OF_OLD && !a))
		return false;
	const __u64 old = probe >= MALLOC_REALLOC ? a : 0;
	const __u64 old_size = old ? peek_word(old - sizeof(__u64)) & ~(__u64)MALLOC_FLAGS : 0;
	note_free(hit, old);
	if (old && !wanted)
		return false;
	// With the word that holds its size.
	const __u64 size =
		(wanted + sizeof(__u64) + MALLOC_ALIGNMENT - 1) & -(__u64)MALLOC_ALIGNMENT;
	begin_event(hit, EVENT_MALLOC, size < MALLOC_SMALLEST_SIZE ? MALLOC_SMALLEST_SIZE : size,
	            old_size);
	hit->thread->event.addr = 0;
	return true;
}

INLINE void begin_any(struct user_registers *registers, struct hit *hit)
{
	struct thread_row *thread = hit->thread;
	const __u64 wanted = wanted_size(registers, hit);
	if (wanted >= IMPOSSIBLE_SIZE ||
	    !(hit->site->probe < ALLOCATION_RETURN ? begin_allocation(registers, hit, wanted)
	                                           : begin_malloc(registers, hit, wanted)))
		return;
	if (thread->runs_php)
		thread->event.stack = share_stack(registers, hit);
	else
		thread->event.stack = thread->event.kind == EVENT_MALLOC ? STACK_OF_OTHER_THREAD
		                                                         : STACK_UNREADABLE;
	if (thread->event.addr || !wants_births())
		send_event(hit, thread->event.addr);
	else
		thread->is_waiting = true;
}

// The first return counts, since those further out pass the same block on. The exception is the
// record that lists a huge block, and only huge blocks are at the start of a chunk.
INLINE void take_result(const struct hit *hit, enum allocation_event_kind kind, __u64 block)
{
	const struct thread_row *thread = hit->thread;
	if (thread->is_waiting && thread->event.kind == kind && block >= LOWEST_POINTER &&
	    (kind == EVENT_MALLOC ||
	     (block % CHUNK_SIZE == 0) == (thread->event.size > LARGEST_RUN_SIZE)))
		send_event(hit, block);
}

INLINE bool is_first_thread(const struct hit *hit)
{
	return bpf_get_current_pid_tgid() >> 32 == hit->tid;
}

// A request of PHP's own web server has a method, and is not the end. Nor is that of a thread
// which the script started.
INLINE void end_script(const struct hit *hit)
{
	if (hit->site->sapi == SAPI_CLI && is_first_thread(hit) &&
	    !peek_word(hit->thread->facts.sapi_globals + METHOD_IN_SAPI_GLOBALS))
		bpf_send_signal_thread(SCRIPT_END_SIGNAL);
}

// A thread may join PHP at any time, and may leave it and get new globals for a later request.
INLINE bool may_have_new_globals(const struct hit *hit)
{
	const struct allocator_facts *own = &hit->thread->facts;
	const __u32 probe = hit->site->probe;
	return own->threads.buckets &&
	       (probe == ALLOCATION_NEW_CODE || (!own->globals && probe < ALLOCATION_RETURN));
}

INLINE bool learn_process(const struct hit *hit)
{
	struct thread_row *thread = hit->thread;
	const struct thread_key key = {.attachment_id = hit->attachment_id};
	const struct allocator_facts *known = bpf_map_lookup_elem(&facts, &key);
	if (!known)
		return false;
	thread->facts = *known;
	thread->epoch = mix(control.seed, (__u64)hit->attachment_id << 32 | hit->tid);
	thread->runs_php =
		known->threads.buckets ? find_own_globals(&thread->facts) : is_first_thread(hit);
	return true;
}

SEC("uprobe.s")
int watch_allocator(struct user_registers *registers)
{
	struct hit hit;
	if (!identify_hit(registers, &hit))
		return 0;
	struct thread_row *thread = hit.thread = row_of(&threads, &hit, 0, &new_thread);
	if (thread && !thread->is_in_attachments) {
		const __u32 tid = hit.tid, id = hit.attachment_id;
		thread->is_in_attachments =
			bpf_map_update_elem(&attachments, &tid, &id, BPF_ANY) == 0;
	}
	if (!guards_begin_hit(registers, &hit, thread ? &thread->guard : NULL) || !thread ||
	    (!thread->facts.smallest_size && !learn_process(&hit)))
		return 0;
	if (may_have_new_globals(&hit))
		thread->runs_php = find_own_globals(&thread->facts);
	hit.scratch = &thread->scratch;
	hit.globals = thread->facts.globals;
	const __u64 first = registers->words[FIRST_ARGUMENT];
	const __u32 probe = hit.site->probe;
	if (probe == ALLOCATION_RETURN)
		take_result(&hit, EVENT_ALLOCATION, registers->words[REGISTER_RESULT]);
	else if (probe == MALLOC_RETURN)
		take_result(&hit, EVENT_MALLOC, registers->words[REGISTER_RESULT]);
	else if (probe == MALLOC_CLEARING)
		take_result(&hit, EVENT_MALLOC, first);
	else if (probe == MALLOC_FREE)
		note_free(&hit, first);
	else if (probe == ALLOCATION_NEW_CODE)
		thread->epoch = mix(thread->epoch, 1);
	else if (probe == ALLOCATION_SCRIPT_END)
		end_script(&hit);
	else
		begin_any(registers, &hit);
	// Without globals it has no time limit.
	if (hit.globals)
		guards_end_hit(&hit, &thread->guard);
	if (thread->guard.is_too_costly) {
		begin_event(&hit, EVENT_TOO_COSTLY, 0, 0);
		send_event(&hit, 0);
	}
	return 0;
}

// A row is large, and a process may start threads without end, as curl does to look names up.
SEC("raw_tp/sched_process_exit")
int forget_thread(void)
{
	const __u32 tid = (__u32)bpf_get_current_pid_tgid();
	const __u32 *id = bpf_map_lookup_elem(&attachments, &tid);
	if (!id)
		return 0;
	const struct thread_key key = {*id, tid, 0};
	bpf_map_delete_elem(&threads, &key);
	bpf_map_delete_elem(&attachments, &tid);
	return 0;
}
