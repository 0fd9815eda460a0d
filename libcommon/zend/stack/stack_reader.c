#include "libcommon/zend/stack/stack_reader.h"

#include "libcommon/zend/value/values.h"

#define FRAME_COLLECTOR STR("<gc>")
#define NOT_COLLECTING SIZE_MAX

enum {
	// A name is read once, but printed for each frame of a recursion.
	MAX_TEXT_BYTES = 64 * 1024 * 1024,
	// Each costs a read, and they can nest as deep as a linked list is long.
	MAX_DESTRUCTORS_ASKED = 16,
};

struct stack_reader {
	struct stack_style style;
	uint64_t generation; // of the frame table, when the memo was filled
	struct vm_chain chain;
	enum chain_state chain_state;
	const struct vm_instant *captured; // or NULL, if the chain was read here
	struct resolver resolver;
	struct op_site **sites; // one for each frame of the chain
	size_t site_capacity;
	size_t first_sound;
	size_t inside_collector; // how many frames of the chain are, or NOT_COLLECTING
	const struct frame **frames;
	size_t frame_capacity;
	uint32_t *places; // in `frames`, of each frame of the chain
	size_t place_capacity;
	struct stack stack;
};

struct stack_reader *stack_reader_new(const struct interpreter *php, struct frame_table *frames,
                                      const struct stack_style *style)
{
	struct stack_reader *reader = xcalloc(1, sizeof(*reader));
	reader->style = *style;
	reader->resolver.php = php;
	reader->resolver.frames = frames;
	reader->resolver.naming = style->naming;
	if (style->shows_collector)
		reader->chain.collector_globals = collector_find(php);
	return reader;
}

void stack_reader_free(struct stack_reader *reader)
{
	vm_chain_free(&reader->chain);
	resolver_free(&reader->resolver);
	free(reader->sites);
	free(reader->frames);
	free(reader->places);
	free(reader);
}

static bool same_place(const struct vm_frame *a, const struct vm_frame *b)
{
	return a->function == b->function && a->opline == b->opline;
}

static size_t count_inside_collector(const struct stack_reader *reader)
{
	const struct interpreter *php = reader->resolver.php;
	const struct vm_chain *chain = &reader->chain;
	if (!collector_is_running(php->layout, &chain->collector))
		return NOT_COLLECTING;

	uint32_t asked = 0;
	for (size_t count = chain->count; count > 0; count--) {
		const struct frame *frame = reader->sites[count - 1]->frame;
		const struct vm_frame *call = &chain->frames[count - 1];
		if (!frame || !(call->call_info & php->layout->call_top))
			continue;
		// From 8.4 on, a collection inside a fiber calls them in a fiber of its own.
		if (str_equal(frame->function, STR("gc_destructor_fiber")))
			return count;
		if (!php_names_equal(str_after_last(frame->function, ':'), STR("__destruct")))
			continue;
		if (++asked > MAX_DESTRUCTORS_ASKED)
			return NOT_COLLECTING;
		if (collector_is_destroying(php, &chain->collector, call->object))
			return count;
	}
	return 0;
}

static void resolve_chain(struct stack_reader *reader)
{
	struct resolver *resolver = &reader->resolver;
	struct vm_chain *chain = &reader->chain;

	if (reader->chain_state == CHAIN_EMPTY || resolver_is_overspent(resolver) ||
	    reader->generation != resolver->frames->generation) {
		reader->generation = resolver->frames->generation;
		memo_forget_all(&resolver->memo);
	}
	resolver->spent_bytes = 0;
	reader->captured = NULL;
	if (reader->chain_state != CHAIN_ENDED && reader->chain_state != CHAIN_CUT)
		return;

	// The function that created a coroutine is not running in it.
	if (chain->count > 0 && chain->frames[chain->count - 1].is_coroutine_base &&
	    !reader->style.naming.as_stored)
		chain->frames[chain->count - 1].function = 0;

	memo_begin_read(&resolver->memo, chain->request);
	RESERVE(reader->sites, reader->site_capacity, chain->count);
	for (size_t i = 0; i < chain->count; i++) {
		const struct vm_frame *frame = &chain->frames[i];
		reader->sites[i] = i > 0 && same_place(frame, frame - 1)
		                           ? reader->sites[i - 1]
		                           : resolver_want_site(resolver, frame);
	}
	resolver_finish(resolver);
	reader->inside_collector = count_inside_collector(reader);
}

size_t stack_reader_max_frames(const struct stack_reader *reader)
{
	// Hidden frames are at most every other one. The rest is for an inner end that is trimmed.
	const uint32_t wanted = reader->style.keeps_outer ? UINT32_MAX : reader->style.max_depth;
	return 2 * (size_t)MIN(wanted, SAMPLE_MAX_DEPTH) + 16;
}

void stack_reader_copy(struct stack_reader *reader, const uint64_t *registers)
{
	(void)registers;
	struct resolver *resolver = &reader->resolver;
	reader->chain_state = vm_chain_read(&reader->chain, resolver->php, &resolver->queue,
	                                    stack_reader_max_frames(reader));
	resolve_chain(reader);
}

struct vm_places stack_reader_places(const struct stack_reader *reader)
{
	return (struct vm_places){.flags[VM_FLAGS_COLLECTOR] = reader->chain.collector_globals,
	                          .frame_word = VM_NO_REGISTER,
	                          .op_word = VM_NO_REGISTER,
	                          .pc_word = VM_NO_REGISTER};
}

void stack_reader_take(struct stack_reader *reader, const struct stack_capture *capture)
{
	struct vm_chain *chain = &reader->chain;
	reader->chain_state = capture->state;
	reader->captured = capture->instant;
	reader->resolver.spent_bytes = 0;
	chain->request = capture->instant->request;
	memcpy(&chain->collector, capture->instant->flags[VM_FLAGS_COLLECTOR], VM_FLAG_BYTES);
	chain->count = capture->count;
	RESERVE(chain->frames, chain->capacity, chain->count);
	RESERVE(reader->sites, reader->site_capacity, chain->count);
	for (size_t i = 0; i < chain->count; i++) {
		chain->frames[i] = capture->frames[i];
		reader->sites[i] = capture->sites[i];
	}
	// A capture with a destructor under the collector would need further reads.
	reader->inside_collector =
		collector_is_running(reader->resolver.php->layout, &chain->collector)
			? 0
			: NOT_COLLECTING;
}

void stack_reader_adopt(struct stack_reader *reader, const remote_addr *frames, size_t count)
{
	struct resolver *resolver = &reader->resolver;
	reader->chain_state =
		vm_chain_adopt(&reader->chain, resolver->php, &resolver->queue, frames, count);
	resolve_chain(reader);
}

struct call_end stack_reader_call(const struct stack_reader *reader, size_t index)
{
	return (struct call_end){&reader->chain.frames[index], reader->sites[index]};
}

// Everything PHP runs begins with a call from C. A chain that ends elsewhere has lost its root.
static bool is_root(const struct stack_reader *reader, size_t index)
{
	const struct call_end end = stack_reader_call(reader, index);
	return end.site->frame && (reader->chain_state == CHAIN_CUT ||
	                           end.frame->call_info & reader->resolver.php->layout->call_top);
}

// In deep recursion, one test stands for many.
static bool repeats_call(const struct stack_reader *reader, size_t callee)
{
	const struct vm_frame *frames = reader->chain.frames;
	return callee + 2 < reader->chain.count &&
	       reader->sites[callee] == reader->sites[callee + 1] &&
	       reader->sites[callee] == reader->sites[callee + 2] &&
	       frames[callee].call_info == frames[callee + 1].call_info;
}

static bool is_scaffolding(struct call_end call)
{
	return call.frame->is_coroutine_base || call.site->function->kind == FUNCTION_HIDDEN;
}

static struct stack_verdict check_calls(struct stack_reader *reader, bool held_still)
{
	size_t outer = reader->chain.count;
	while (outer > 0 && is_scaffolding(stack_reader_call(reader, outer - 1)))
		outer--;
	if (outer == 0)
		return (struct stack_verdict){.state = held_still ? STACK_IDLE : STACK_TORN};
	if (!is_root(reader, --outer))
		return (struct stack_verdict){.state = STACK_TORN};

	const enum fit_test test = held_still ? FIT_BY_OPCODE : FIT_BY_NAME;
	while (outer > 0 && (repeats_call(reader, outer - 1) ||
	                     call_fits(&reader->resolver, stack_reader_call(reader, outer),
	                               stack_reader_call(reader, outer - 1), test)))
		outer--;
	reader->first_sound = outer;

	// PHP frees an included file's code while its frame is still the current one.
	const bool is_leaving = held_still && outer == 1 && !reader->sites[0]->frame;
	if (outer == 0 || is_leaving)
		return (struct stack_verdict){.state = STACK_WHOLE};
	return (struct stack_verdict){
		.state = STACK_DOUBTFUL,
		.doubted_frames = outer,
		.doubt = hash_pair(reader->chain.frames[outer].opline,
	                           reader->chain.frames[outer - 1].function),
	};
}

static bool is_detached(const struct stack_reader *reader)
{
	if (reader->chain_state != CHAIN_ENDED || reader->chain.count == 0)
		return false;
	const struct call_end last = stack_reader_call(reader, reader->chain.count - 1);
	const bool is_fiber_base = last.frame->function && !last.frame->is_coroutine_base &&
	                           last.site->function->kind == FUNCTION_HIDDEN;
	return is_fiber_base ||
	       last.frame->call_info & reader->resolver.php->layout->call_generator;
}

struct stack_verdict stack_reader_check(struct stack_reader *reader, bool held_still)
{
	if ((!reader->captured && reader->resolver.php->space->failure) ||
	    reader->chain_state == CHAIN_UNREADABLE)
		return (struct stack_verdict){.state = STACK_UNREADABLE};
	if (reader->chain_state == CHAIN_EMPTY)
		return (struct stack_verdict){.state = STACK_IDLE};
	if (reader->chain_state == CHAIN_BROKEN)
		return (struct stack_verdict){.state = STACK_TORN};
	if (resolver_is_overspent(&reader->resolver))
		return (struct stack_verdict){.state = STACK_TOO_LARGE};
	struct stack_verdict verdict = check_calls(reader, held_still);
	verdict.is_detached = is_detached(reader);
	return verdict;
}

// The opline stays on a frameless call after it has returned. Its result is null until then.
static bool is_in_frameless_call(const struct stack_reader *reader, size_t index)
{
	const struct op_site *site = reader->sites[index];
	if (index == 0 && reader->captured)
		return reader->captured->result_type == PHP_TYPE_NULL;
	if (index == 0)
		return vm_chain_slot_is_null(&reader->chain, reader->resolver.php, site->op.result);
	// With an observer loaded, PHP makes a real frame for it.
	return reader->sites[index - 1]->frame != site->frameless;
}

static const struct frame *marker(struct stack_reader *reader, struct str name, struct str file)
{
	const struct frame frame = {.function = name, .file = file, .line = FRAME_NO_LINE};
	return frame_table_intern(reader->resolver.frames, &frame);
}

// How many of the innermost `depth` frames are within the limits.
static uint32_t count_fitting(const struct stack_reader *reader, uint32_t depth)
{
	depth = MIN(depth, SAMPLE_MAX_DEPTH);
	if (depth * reader->resolver.longest_frame <= MAX_TEXT_BYTES)
		return depth;
	size_t bytes = 0;
	for (uint32_t i = 0; i < depth; i++) {
		bytes += frame_text_bytes(reader->frames[i]);
		if (bytes > MAX_TEXT_BYTES)
			return i;
	}
	return depth;
}

// Returns the new depth.
static uint32_t elide_middle(struct stack_reader *reader, uint32_t depth)
{
	const uint32_t inner = reader->style.max_depth;
	// Of a chain that was not followed to its end, neither the outer frames nor the count is
	// known.
	const bool is_cut = reader->chain_state == CHAIN_CUT;
	const uint32_t outer = is_cut ? 0 : reader->style.outer_depth;
	if (depth <= (uint64_t)inner + outer)
		return depth;

	const uint32_t gap = depth - inner - outer;
	struct buffer *name = &reader->resolver.scratch;
	name->len = 0;
	buffer_add_str(name, STR("<elided"));
	if (!is_cut)
		buffer_printf(name, ":%u", gap);
	buffer_add_char(name, '>');
	reader->frames[inner] = marker(reader, buffer_str(name), STR("<elided>"));
	memmove(reader->frames + inner + 1, reader->frames + inner + gap,
	        outer * sizeof(*reader->frames));

	for (size_t i = 0; i < reader->chain.count; i++) {
		uint32_t *place = &reader->places[i];
		if (*place != STACK_NOT_SHOWN && *place >= inner)
			*place = *place < inner + gap ? STACK_NOT_SHOWN : *place - gap + 1;
	}
	return inner + 1 + outer;
}

const struct stack *stack_reader_stack(struct stack_reader *reader, enum stack_extent extent)
{
	RESERVE(reader->frames, reader->frame_capacity, 2 * reader->chain.count + 1);
	const bool is_as_stored = reader->style.naming.as_stored;
	uint32_t depth = 0;
	RESERVE(reader->places, reader->place_capacity, reader->chain.count);
	const size_t first = extent == STACK_ALL ? 0 : reader->first_sound;
	for (size_t i = 0; i < first; i++)
		reader->places[i] = STACK_NOT_SHOWN;
	if (reader->inside_collector == first)
		reader->frames[depth++] = marker(reader, FRAME_COLLECTOR, FRAME_INTERNAL_FILE);
	for (size_t i = first; i < reader->chain.count; i++) {
		const struct op_site *site = reader->sites[i];
		if (site->frameless && !is_as_stored && is_in_frameless_call(reader, i))
			reader->frames[depth++] = site->frameless;
		reader->places[i] = site->frame ? depth : STACK_NOT_SHOWN;
		if (site->frame)
			reader->frames[depth++] = site->frame;
		else if (site->function->kind == FUNCTION_INVALID)
			reader->frames[depth++] =
				marker(reader, STR("<unknown>"), STR("<unknown>"));
		else if (is_as_stored && site->function->is_nameless_built_in)
			reader->frames[depth++] =
				marker(reader, FRAME_TOP_LEVEL, FRAME_INTERNAL_FILE);
		if (reader->inside_collector == i + 1)
			reader->frames[depth++] =
				marker(reader, FRAME_COLLECTOR, FRAME_INTERNAL_FILE);
	}

	depth = reader->style.keeps_outer ? elide_middle(reader, depth)
	                                  : MIN(depth, reader->style.max_depth);
	const uint32_t fitting = count_fitting(reader, depth);
	if (fitting < depth) {
		depth = fitting;
		reader->frames[depth - 1] = marker(reader, STR("<elided>"), STR("<elided>"));
	}
	reader->stack = (struct stack){.frames = reader->frames, .depth = depth};
	return &reader->stack;
}

void stack_reader_forget(struct stack_reader *reader)
{
	if (reader->chain_state != CHAIN_EMPTY)
		memo_forget_all(&reader->resolver.memo);
	reader->chain_state = CHAIN_EMPTY;
}

uint64_t stack_reader_request(const struct stack_reader *reader)
{
	return reader->chain.request;
}

bool stack_reader_is_same_request(const struct stack_reader *reader)
{
	const struct interpreter *php = reader->resolver.php;
	// A request's time stays in place after it has ended.
	const bool is_running =
		space_read_pointer(php->space, php->executor_globals +
	                                               php->layout->eg_current_execute_data) != 0;
	return is_running &&
	       (!php->sapi_globals ||
	        space_read_pointer(php->space,
	                           php->sapi_globals + layout_request_time(php->layout)) ==
	                reader->chain.request);
}

size_t stack_reader_call_count(const struct stack_reader *reader)
{
	const bool is_read = reader->chain_state == CHAIN_ENDED || reader->chain_state == CHAIN_CUT;
	return is_read && !resolver_is_overspent(&reader->resolver) ? reader->chain.count : 0;
}

uint32_t stack_reader_place_of(const struct stack_reader *reader, size_t index)
{
	return reader->places[index] < reader->stack.depth ? reader->places[index]
	                                                   : STACK_NOT_SHOWN;
}
