// The walk of the VM stack, over memory that no sound PHP would hold.

#include "libcommon/zend/stack/vm_chain.h"

#include "tests/unit/check.h"

enum {
	GLOBALS = 0x1000,
	HEAP = 0x2000,
	STRIDE = 0x400,
	OBJECTS = 1000,
	MAX_FRAMES = 20,
};

// Addresses are offsets into it.
static char memory[HEAP + OBJECTS * STRIDE];
static size_t reads;
static const struct layout *layout;

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	(void)space;
	reads++;
	for (struct span *span = spans; span < spans + count; span++) {
		span->got = 0;
		if (span->addr < sizeof(memory)) {
			span->got = MIN(span->len, sizeof(memory) - span->addr);
			if (span->got > 0)
				memcpy(span->into, memory + span->addr, span->got);
		}
	}
}

static void poke(remote_addr addr, remote_addr value)
{
	memcpy(memory + addr, &value, sizeof(value));
}

static enum chain_state walk(struct vm_chain *chain)
{
	static const struct space_backend backend = {.read_spans = read_spans};
	struct space space = {.backend = &backend};
	const struct interpreter php = {
		.space = &space, .layout = layout, .executor_globals = GLOBALS};
	struct read_queue queue = {0};
	reads = 0;
	const enum chain_state state = vm_chain_read(chain, &php, &queue, MAX_FRAMES);
	read_queue_free(&queue);
	return state;
}

static enum chain_state walk_from(remote_addr frame)
{
	struct vm_chain chain = {0};
	poke(GLOBALS + layout->eg_current_execute_data, frame);
	const enum chain_state state = walk(&chain);
	vm_chain_free(&chain);
	memset(memory, 0, sizeof(memory));
	return state;
}

static remote_addr make_placeholder(remote_addr generator)
{
	const remote_addr frame = generator + layout->generator_placeholder;
	poke(frame + layout->ex_this, generator);
	return frame;
}

static void a_frame_that_calls_itself_is_broken(void)
{
	poke(HEAP + layout->ex_prev, HEAP);
	CHECK(walk_from(HEAP) == CHAIN_BROKEN);
}

static void a_loop_of_generators_is_seen_at_once(void)
{
	poke(HEAP + layout->generator_parent, HEAP);
	poke(HEAP + layout->generator_execute_data, HEAP + STRIDE);
	CHECK(walk_from(make_placeholder(HEAP)) == CHAIN_BROKEN);
	CHECK(reads < 20);
}

static void empty_placeholders_count_towards_the_limit(void)
{
	remote_addr frame = 0;
	for (remote_addr generator = HEAP; generator < sizeof(memory); generator += STRIDE) {
		const remote_addr caller = frame;
		frame = make_placeholder(generator);
		poke(frame + layout->ex_prev, caller);
	}
	CHECK(walk_from(frame) == CHAIN_BROKEN);
	CHECK(reads < (size_t)5 * MAX_FRAMES);
}

static void a_stack_at_the_end_of_memory_asks_for_no_huge_read(void)
{
	struct vm_chain chain = {0};
	poke(GLOBALS + layout->eg_current_execute_data, HEAP);
	poke(GLOBALS + layout->eg_vm_stack, UINT64_MAX - 4096);
	for (remote_addr below = 2048; below >= 2; below /= 2) {
		poke(GLOBALS + layout->eg_vm_stack_top, UINT64_MAX - below);
		CHECK(walk(&chain) == CHAIN_ENDED && chain.count == 1);
		CHECK(chain.expected_end - chain.expected_start < sizeof(memory));
	}
	vm_chain_free(&chain);
}

int main(void)
{
	layout = layout_find(8, 2);
	a_frame_that_calls_itself_is_broken();
	a_loop_of_generators_is_seen_at_once();
	empty_placeholders_count_towards_the_limit();
	a_stack_at_the_end_of_memory_asks_for_no_huge_read();
	return EXIT_SUCCESS;
}
