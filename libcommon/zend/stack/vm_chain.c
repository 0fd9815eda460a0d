#include "libcommon/zend/stack/vm_chain.h"

#include "libcommon/trace/sample.h"
#include "libcommon/zend/coroutine.h"
#include "libcommon/zend/layout/abi.h"

enum {
	MAX_WINDOW = 256 * 1024, // one page of the VM stack
	// Room above the last top, for the stack to have grown since.
	HEADROOM = 1024,
	// A frame this close below the last one read suggests that more are to come.
	NEARBY = 4096,
	// PHP's allocator maps memory in aligned chunks of this size.
	CHUNK_SIZE = 2 * 1024 * 1024,
	EXCEPTION_OP_COUNT = 3,
};

static const char *window_find(const struct vm_window *window, remote_addr addr, size_t size)
{
	const uint64_t offset = addr - window->start;
	if (offset >= window->bytes.len || window->bytes.len - offset < size)
		return NULL;
	return window->bytes.data + offset;
}

static struct span window_span(struct vm_window *window, remote_addr start, size_t len)
{
	window->start = start;
	window->bytes.len = 0;
	return (struct span){start, buffer_reserve(&window->bytes, len), len, 0};
}

static const char *window_load(struct vm_window *window, struct space *space, remote_addr addr,
                               size_t size, size_t below)
{
	struct span span = window_span(window, addr - below, below + size);
	space_read_spans(space, &span, 1);
	window->bytes.len = span.got;
	return window_find(window, addr, size);
}

// Callers lie below their callees, so a run of misses reads ever more of what is below.
__attribute__((noinline)) static const char *
fetch_frame(struct vm_chain *chain, const struct interpreter *php, remote_addr addr)
{
	const size_t size = php->layout->ex_size;
	struct vm_window *other = &chain->other;
	const char *frame = window_find(other, addr, size);
	if (frame)
		return frame;

	if (other->bytes.len > 0 && other->start - addr <= NEARBY) {
		const size_t doubled = MIN(MAX(other->bytes.len * 2, NEARBY), MAX_WINDOW);
		frame = window_load(other, php->space, addr, size, MIN(doubled, addr % CHUNK_SIZE));
	}
	return frame ? frame : window_load(other, php->space, addr, size, 0);
}

static inline const char *find_frame(struct vm_chain *chain, const struct interpreter *php,
                                     remote_addr addr)
{
	const char *frame = window_find(&chain->top, addr, php->layout->ex_size);
	return frame ? frame : fetch_frame(chain, php, addr);
}

// A stack that shrinks will probably grow again, so the expected end comes down slowly.
static void expect_stack(struct vm_chain *chain, remote_addr page, remote_addr top)
{
	if (!page || top < page || top > INT64_MAX) {
		chain->expected_start = chain->expected_end = 0;
		return;
	}
	const remote_addr start = top - page > MAX_WINDOW ? top - MAX_WINDOW : page;
	remote_addr end = top + HEADROOM;
	if (start == chain->expected_start && end < chain->expected_end)
		end += (chain->expected_end - end) / 16 * 15;
	chain->expected_start = start;
	chain->expected_end = end;
}

static bool read_top(struct vm_chain *chain, const struct interpreter *php,
                     struct read_queue *queue, remote_addr *current)
{
	const struct layout *layout = php->layout;
	const uint32_t first = layout->eg_vm_stack_top;
	char globals[VM_CHAIN_MAX_GLOBALS_SPAN];
	const size_t globals_len =
		MIN(layout->eg_current_execute_data + sizeof(remote_addr) - first, sizeof(globals));

	// The stack follows the pointer into it at once: a running target may be changing both.
	chain->request = 0;
	chain->collector = (struct collector_state){0};
	struct span spans[] = {
		{php->sapi_globals + layout_request_time(layout), &chain->request,
	         php->sapi_globals ? sizeof(chain->request) : 0, 0},
		{php->executor_globals + first, globals, globals_len, 0},
		window_span(&chain->top, chain->expected_start,
	                    chain->expected_end - chain->expected_start),
		{chain->collector_globals, &chain->collector, sizeof(chain->collector), 0},
	};
	read_queue_begin_round(queue, php->space, spans,
	                       ARRAY_LENGTH(spans) - (chain->collector_globals == 0));
	chain->top.bytes.len = spans[2].got;
	chain->other.bytes.len = 0;
	if (spans[1].got < globals_len)
		return false;

	*current = field_u64(globals, layout->eg_current_execute_data - first);
	expect_stack(chain, *current ? field_u64(globals, layout->eg_vm_stack - first) : 0,
	             field_u64(globals, 0));
	return true;
}

static inline struct vm_frame *add_frame(struct vm_chain *chain, const struct interpreter *php,
                                         remote_addr addr, const char *bytes)
{
	const struct layout *layout = php->layout;
	RESERVE(chain->frames, chain->capacity, chain->count + 1);
	struct vm_frame *frame = &chain->frames[chain->count++];
	*frame = (struct vm_frame){
		.addr = addr,
		.function = field_u64(bytes, layout->ex_func),
		.opline = field_u64(bytes, layout->ex_opline),
		.object = field_u64(bytes, layout->ex_this),
		.call_info = field_u32(bytes, layout->ex_this + offsetof(struct php_zval, type)),
	};

	const remote_addr exception_op = php->executor_globals + layout->eg_exception_op;
	if (frame->opline - exception_op < EXCEPTION_OP_COUNT * sizeof(struct php_op)) {
		frame->is_unwinding = true;
		frame->opline = space_read_pointer(
			php->space, php->executor_globals + layout->eg_opline_before_exception);
	}
	return frame;
}

// Most versions step past the instruction before they suspend a generator.
static void rewind_to_yield_from(const struct interpreter *php, struct vm_frame *frame)
{
	struct php_op ops[2];
	const remote_addr previous = frame->opline - sizeof(struct php_op);
	if (space_read(php->space, previous, ops, sizeof(ops)) &&
	    ops[0].opcode == php->layout->op_yield_from &&
	    ops[1].opcode != php->layout->op_yield_from)
		frame->opline = previous;
}

// Brent's method: a loop comes back to the address marked at the last power of two.
struct loop_watch {
	remote_addr marked;
	size_t steps;
};

static inline bool closes_loop(struct loop_watch *watch, remote_addr addr)
{
	if (addr == watch->marked)
		return true;
	watch->steps++;
	if ((watch->steps & (watch->steps - 1)) == 0)
		watch->marked = addr;
	return false;
}

// Under `yield from`, one placeholder stands for all the generators that wait on the running
// one. It lies inside the outermost of them, and each points to the one that it waits on.
static bool add_delegators(struct vm_chain *chain, const struct interpreter *php,
                           remote_addr generator)
{
	const struct layout *layout = php->layout;
	const size_t first = chain->count;
	struct loop_watch watch = {0};
	for (remote_addr inner;
	     (inner = space_read_pointer(php->space, generator + layout->generator_parent));
	     generator = inner) {
		const remote_addr addr =
			space_read_pointer(php->space, generator + layout->generator_execute_data);
		// One that is just starting its `yield from` already waits, and still runs.
		if (first > 0 && addr == chain->frames[first - 1].addr)
			break;
		const char *bytes = find_frame(chain, php, addr);
		if (!bytes || closes_loop(&watch, generator) || watch.steps > SAMPLE_MAX_DEPTH)
			return false;
		rewind_to_yield_from(php, add_frame(chain, php, addr, bytes));
		chain->frames[chain->count - 1].is_delegating = true;
	}

	for (size_t low = first, high = chain->count; low + 1 < high; low++, high--) {
		const struct vm_frame outer = chain->frames[low];
		chain->frames[low] = chain->frames[high - 1];
		chain->frames[high - 1] = outer;
	}
	return true;
}

static inline bool add_link(struct vm_chain *chain, const struct interpreter *php, remote_addr addr,
                            const char *bytes)
{
	const struct layout *layout = php->layout;
	const remote_addr object = field_u64(bytes, layout->ex_this);
	if (!field_u64(bytes, layout->ex_func) && object + layout->generator_placeholder == addr)
		return add_delegators(chain, php, object);
	add_frame(chain, php, addr, bytes);
	return true;
}

static bool is_coroutine_base(struct vm_chain *chain, const struct interpreter *php,
                              const struct vm_frame *frame)
{
	if (!frame->function || frame->opline || frame->call_info)
		return false;
	const remote_addr page = frame->addr - coroutine_base_offset(php->layout);
	const size_t size = coroutine_bottom_size(php->layout);
	const char *bottom = window_find(&chain->top, page, size);
	if (!bottom)
		bottom = window_load(&chain->other, php->space, page, size, 0);
	return bottom && coroutine_starts_at(php->layout, page, bottom);
}

enum chain_state vm_chain_adopt(struct vm_chain *chain, const struct interpreter *php,
                                struct read_queue *queue, const remote_addr *frames, size_t count)
{
	chain->count = 0;
	remote_addr current;
	if (!read_top(chain, php, queue, &current))
		return CHAIN_UNREADABLE;
	while (count-- > 0) {
		if (chain->count > 2 * (size_t)SAMPLE_MAX_DEPTH)
			return CHAIN_CUT;
		const char *bytes = find_frame(chain, php, frames[count]);
		if (!bytes || !add_link(chain, php, frames[count], bytes))
			return CHAIN_BROKEN;
	}
	return CHAIN_ENDED;
}

enum chain_state vm_chain_read(struct vm_chain *chain, const struct interpreter *php,
                               struct read_queue *queue, size_t max_frames)
{
	const struct layout *layout = php->layout;
	chain->count = 0;
	remote_addr addr;
	if (!read_top(chain, php, queue, &addr))
		return CHAIN_UNREADABLE;
	if (!addr)
		return CHAIN_EMPTY;
	if (collector_is_running(layout, &chain->collector))
		max_frames = MAX(max_frames, SAMPLE_MAX_DEPTH);

	for (struct loop_watch watch = {0}; addr;) {
		if (chain->count >= max_frames)
			return CHAIN_CUT;
		// Placeholders that stand for no frame would otherwise escape the limit.
		const bool is_endless = closes_loop(&watch, addr) || watch.steps > 2 * max_frames;
		const char *bytes = is_endless ? NULL : find_frame(chain, php, addr);
		if (!bytes)
			return CHAIN_BROKEN;

		const remote_addr caller = field_u64(bytes, layout->ex_prev);
		if (!add_link(chain, php, addr, bytes))
			return CHAIN_BROKEN;
		addr = caller;
	}
	if (chain->count > 0) {
		struct vm_frame *last = &chain->frames[chain->count - 1];
		last->is_coroutine_base = is_coroutine_base(chain, php, last);
	}
	return CHAIN_ENDED;
}

uint8_t vm_chain_slot_type(const struct vm_chain *chain, const struct interpreter *php,
                           uint32_t slot_offset)
{
	const remote_addr addr =
		chain->frames[0].addr + slot_offset + offsetof(struct php_zval, type);
	const char *copy = window_find(&chain->top, addr, 1);
	if (copy)
		return (uint8_t)*copy;
	uint8_t type;
	return space_read(php->space, addr, &type, 1) ? type : PHP_TYPE_UNDEF;
}

void vm_chain_free(struct vm_chain *chain)
{
	free(chain->frames);
	buffer_free(&chain->top.bytes);
	buffer_free(&chain->other.bytes);
	*chain = (struct vm_chain){0};
}
