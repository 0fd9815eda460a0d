#include "libcommon/zend/stack/stack_reader.h"

#include "libcommon/zend/stack/phase.h"
#include "libcommon/zend/stack/position.h"
#include "libcommon/zend/value/values.h"

#define FRAME_COLLECTOR STR("<gc>")
#define FRAME_COMPILER STR("<compile>")
#define NOT_COLLECTING SIZE_MAX

enum {
	// A name is read once, but printed for each frame of a recursion.
	MAX_TEXT_BYTES = 64 * 1024 * 1024,
	// Each costs a read, and they can nest as deep as a linked list is long.
	MAX_DESTRUCTORS_ASKED = 16,
	MAX_MARKERS = 3, // <gc>, <compile> and a phase
};

struct stack_reader {
	struct stack_style style;
	uint64_t generation; // of the frame table, when the memo was filled
	struct vm_chain chain;
	enum chain_state chain_state;
	bool is_captured; // rather than read here
	struct vm_places vm_places;
	struct vm_instant instant;
	struct position_finder finder;
	uint8_t kept_files; // see phase.h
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
	reader->style.finds_position = style->finds_position && !style->naming.as_stored;

	struct vm_places *places = &reader->vm_places;
	places->frame_word = places->op_word = places->pc_word = VM_NO_REGISTER;
	if (style->shows_collector || style->shows_phases)
		phase_add_places(php, places);
	if (style->shows_collector) {
		reader->chain.collector_globals = collector_find(php);
		places->flags[VM_FLAGS_COLLECTOR] = reader->chain.collector_globals;
		reader->kept_files = phase_count_kept_files(php);
	}
	if (reader->style.finds_position) {
		position_finder_init(&reader->finder, php);
		places->frame_word = reader->finder.frame_word;
		places->op_word = reader->finder.op_word;
		places->pc_word = reader->finder.pc_word;
	}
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

// The instruction in the register, if the other one holds the innermost frame; or 0.
static remote_addr op_in_register(const struct stack_reader *reader, const uint64_t *registers)
{
	const struct vm_places *places = &reader->vm_places;
	return registers && places->frame_word != VM_NO_REGISTER && reader->chain.count > 0 &&
	                       registers[places->frame_word] == reader->chain.frames[0].addr
	               ? registers[places->op_word]
	               : 0;
}

static void resolve_sites(struct stack_reader *reader, remote_addr running_op)
{
	struct resolver *resolver = &reader->resolver;
	struct vm_chain *chain = &reader->chain;
	RESERVE(reader->sites, reader->site_capacity, chain->count);
	for (size_t i = 0; i < chain->count; i++) {
		const struct vm_frame *frame = &chain->frames[i];
		reader->sites[i] = i > 0 && same_place(frame, frame - 1)
		                           ? reader->sites[i - 1]
		                           : resolver_want_site(resolver, frame);
	}
	// Whether it is one of the function's is known only once that has been read.
	struct op_site *running = NULL;
	if (running_op) {
		struct vm_frame frame = chain->frames[0];
		frame.opline = running_op;
		running = resolver_want_site(resolver, &frame);
	}
	resolver_finish(resolver);
	if (running && position_is_running(&reader->finder, running, reader->instant.pc)) {
		reader->sites[0] = running;
		chain->frames[0].opline = running_op;
		reader->instant.has_running_op = true;
	}
}

static void resolve_chain(struct stack_reader *reader, const uint64_t *registers)
{
	struct resolver *resolver = &reader->resolver;
	struct vm_chain *chain = &reader->chain;

	if (reader->chain_state == CHAIN_EMPTY || resolver_is_overspent(resolver) ||
	    reader->generation != resolver->frames->generation) {
		reader->generation = resolver->frames->generation;
		memo_forget_all(&resolver->memo);
	}
	resolver->spent_bytes = 0;
	reader->is_captured = false;
	reader->instant = (struct vm_instant){.request = chain->request};
	memcpy(reader->instant.flags[VM_FLAGS_COLLECTOR], &chain->collector,
	       sizeof(chain->collector));
	if (registers && reader->vm_places.pc_word != VM_NO_REGISTER)
		reader->instant.pc = registers[reader->vm_places.pc_word];
	if (reader->chain_state != CHAIN_ENDED && reader->chain_state != CHAIN_CUT)
		return;

	// The function that created a coroutine is not running in it.
	if (chain->count > 0 && chain->frames[chain->count - 1].is_coroutine_base &&
	    !reader->style.naming.as_stored)
		chain->frames[chain->count - 1].function = 0;

	memo_begin_read(&resolver->memo, chain->request);
	resolve_sites(reader, op_in_register(reader, registers));
	reader->inside_collector = count_inside_collector(reader);
	if (chain->count > 0 && reader->sites[0]->frameless)
		reader->instant.result_type =
			vm_chain_slot_type(chain, resolver->php, reader->sites[0]->op.result);
}

static bool stands_on_include(const struct stack_reader *reader)
{
	return stack_reader_call_count(reader) > 0 && reader->sites[0]->has_op &&
	       reader->sites[0]->op.opcode == reader->resolver.php->layout->op_include_or_eval;
}

// Few stacks depend on these flags, so they get a read of their own.
static void copy_phase(struct stack_reader *reader)
{
	const bool is_empty = reader->chain_state == CHAIN_EMPTY;
	if (is_empty ? !reader->style.shows_phases
	             : !reader->style.shows_collector || !stands_on_include(reader))
		return;
	const remote_addr current =
		phase_read(reader->resolver.php, &reader->vm_places, &reader->instant);
	if (is_empty && current)
		reader->chain_state = CHAIN_BROKEN;
}

static enum request_phase shown_phase(const struct stack_reader *reader)
{
	return reader->chain_state == CHAIN_EMPTY && reader->style.shows_phases
	               ? phase_of(reader->resolver.php->layout, &reader->instant)
	               : PHASE_NONE;
}

size_t stack_reader_max_frames(const struct stack_reader *reader)
{
	// Hidden frames are at most every other one. The rest is for an inner end that is trimmed.
	const uint32_t wanted = reader->style.keeps_outer ? UINT32_MAX : reader->style.max_depth;
	return 2 * (size_t)MIN(wanted, SAMPLE_MAX_DEPTH) + 16;
}

void stack_reader_copy(struct stack_reader *reader, const uint64_t *registers)
{
	struct resolver *resolver = &reader->resolver;
	reader->chain_state = vm_chain_read(&reader->chain, resolver->php, &resolver->queue,
	                                    stack_reader_max_frames(reader));
	resolve_chain(reader, registers);
	copy_phase(reader);
}

struct vm_places stack_reader_places(const struct stack_reader *reader)
{
	return reader->vm_places;
}

struct stack_room stack_reader_make_room(struct stack_reader *reader, size_t count)
{
	struct vm_chain *chain = &reader->chain;
	reader->chain_state = CHAIN_BROKEN;
	chain->count = count;
	RESERVE(chain->frames, chain->capacity, count);
	RESERVE(reader->sites, reader->site_capacity, count);
	return (struct stack_room){chain->frames, reader->sites};
}

void stack_reader_take(struct stack_reader *reader, enum chain_state state,
                       const struct vm_instant *instant)
{
	struct vm_chain *chain = &reader->chain;
	reader->chain_state = state;
	reader->is_captured = true;
	reader->instant = *instant;
	reader->resolver.spent_bytes = 0;
	chain->request = instant->request;
	memcpy(&chain->collector, instant->flags[VM_FLAGS_COLLECTOR], sizeof(chain->collector));
	if (chain->count > 0 && reader->style.finds_position)
		position_finder_seek_jit(&reader->finder);
	// Under the collector, the kernel captures no stack that may have a destructor.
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
	resolve_chain(reader, NULL);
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

// In deep recursion, one test stands for many. Returns the innermost frame of the run of like calls
// that goes inwards from `outer`.
static size_t skip_like_calls(const struct stack_reader *reader, size_t outer)
{
	const struct vm_frame *frames = reader->chain.frames;
	struct op_site *const *sites = reader->sites;
	const struct op_site *site = sites[outer];
	const uint32_t call_info = frames[outer].call_info;
	if (outer + 1 == reader->chain.count || sites[outer + 1] != site)
		return outer;
	while (outer > 0 && sites[outer - 1] == site && frames[outer - 1].call_info == call_info)
		outer--;
	return outer;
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
	while (outer > 0 && call_fits(&reader->resolver, stack_reader_call(reader, outer),
	                              stack_reader_call(reader, outer - 1), test))
		outer = skip_like_calls(reader, outer - 1);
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
	if ((!reader->is_captured && reader->resolver.php->space->failure) ||
	    reader->chain_state == CHAIN_UNREADABLE)
		return (struct stack_verdict){.state = STACK_UNREADABLE};
	if (reader->chain_state == CHAIN_EMPTY)
		return (struct stack_verdict){
			.state = shown_phase(reader) == PHASE_NONE ? STACK_IDLE : STACK_WHOLE};
	if (reader->chain_state == CHAIN_BROKEN)
		return (struct stack_verdict){.state = STACK_TORN};
	if (resolver_is_overspent(&reader->resolver))
		return (struct stack_verdict){.state = STACK_TOO_LARGE};
	struct stack_verdict verdict = check_calls(reader, held_still);
	verdict.is_detached = is_detached(reader);
	return verdict;
}

static bool is_compiling(const struct stack_reader *reader)
{
	return reader->style.shows_collector && stands_on_include(reader) &&
	       (phase_is_compiling(&reader->instant) ||
	        phase_has_new_file(&reader->instant, reader->kept_files));
}

static struct position position_at(struct stack_reader *reader, size_t index)
{
	const struct op_site *site = reader->sites[index];
	if (reader->style.naming.as_stored || site->function->kind != FUNCTION_USER)
		return (struct position){.has_line = true};
	// With an observer loaded, PHP makes a real frame for a frameless call.
	if (index > 0)
		return (struct position){true, site->frameless && reader->sites[index - 1]->frame !=
		                                                          site->frameless};
	if (is_compiling(reader))
		return (struct position){.has_line = true};
	if (reader->style.finds_position)
		return position_find(&reader->finder, stack_reader_call(reader, 0),
		                     &reader->instant);
	return (struct position){true,
	                         site->frameless && reader->instant.result_type == PHP_TYPE_NULL};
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

// Returns the depth.
static uint32_t list_phase(struct stack_reader *reader)
{
	const struct layout *layout = reader->resolver.php->layout;
	uint32_t depth = 0;
	if (collector_is_running(layout, &reader->chain.collector))
		reader->frames[depth++] = marker(reader, FRAME_COLLECTOR, FRAME_INTERNAL_FILE);
	if (reader->style.shows_collector && phase_is_compiling(&reader->instant))
		reader->frames[depth++] = marker(reader, FRAME_COMPILER, FRAME_INTERNAL_FILE);
	const struct str name =
		shown_phase(reader) == PHASE_STARTUP ? STR("<startup>") : STR("<shutdown>");
	reader->frames[depth++] = marker(reader, name, FRAME_INTERNAL_FILE);
	return depth;
}

static const struct frame *frame_of(struct stack_reader *reader, const struct op_site *site,
                                    bool has_line)
{
	const struct frame *entry = site->function->entry;
	return has_line || reader->style.naming.at_first_line
	               ? site->frame
	               : marker(reader, entry->function, entry->file);
}

// Most frames are callers that have a name, and nothing between them. Returns how many in a row
// are.
static size_t list_plain_callers(const struct stack_reader *reader, size_t first, uint32_t depth)
{
	struct op_site *const *sites = reader->sites + first;
	const struct frame **frames = reader->frames + depth;
	uint32_t *places = reader->places + first;
	const size_t before_collector = reader->inside_collector - first - 1;
	const size_t most = MIN(reader->chain.count - first, before_collector);
	size_t count = 0;
	for (; count < most && sites[count]->frame && !sites[count]->frameless; count++) {
		frames[count] = sites[count]->frame;
		places[count] = depth + (uint32_t)count;
	}
	return count;
}

// Returns the depth.
static uint32_t list_calls(struct stack_reader *reader, size_t first)
{
	const bool is_as_stored = reader->style.naming.as_stored;
	uint32_t depth = 0;
	RESERVE(reader->places, reader->place_capacity, reader->chain.count);
	for (size_t i = 0; i < first; i++)
		reader->places[i] = STACK_NOT_SHOWN;
	if (reader->inside_collector == first)
		reader->frames[depth++] = marker(reader, FRAME_COLLECTOR, FRAME_INTERNAL_FILE);
	if (first == 0 && is_compiling(reader))
		reader->frames[depth++] = marker(reader, FRAME_COMPILER, FRAME_INTERNAL_FILE);
	for (size_t i = first; i < reader->chain.count; i++) {
		const size_t plain = i > 0 ? list_plain_callers(reader, i, depth) : 0;
		depth += (uint32_t)plain;
		i += plain;
		if (i == reader->chain.count)
			break;
		const struct op_site *site = reader->sites[i];
		const struct position position = position_at(reader, i);
		if (position.is_in_frameless_call)
			reader->frames[depth++] = site->frameless;
		reader->places[i] = site->frame ? depth : STACK_NOT_SHOWN;
		if (site->frame)
			reader->frames[depth++] = frame_of(reader, site, position.has_line);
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
	return depth;
}

const struct stack *stack_reader_stack(struct stack_reader *reader, enum stack_extent extent)
{
	RESERVE(reader->frames, reader->frame_capacity, 2 * reader->chain.count + MAX_MARKERS);
	uint32_t depth =
		reader->chain_state == CHAIN_EMPTY
			? list_phase(reader)
			: list_calls(reader, extent == STACK_ALL ? 0 : reader->first_sound);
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
	reader->instant = (struct vm_instant){0};
}

uint64_t stack_reader_request(const struct stack_reader *reader)
{
	return reader->chain.request;
}

bool stack_reader_has_request_data(const struct stack_reader *reader)
{
	return stack_reader_call_count(reader) > 0 ||
	       (shown_phase(reader) != PHASE_NONE && vm_instant_has_request_data(&reader->instant));
}

bool stack_reader_is_same_request(const struct stack_reader *reader)
{
	const struct interpreter *php = reader->resolver.php;
	// A request's time stays in place after it has ended.
	const bool is_running =
		reader->chain_state == CHAIN_EMPTY
			? !phase_is_between_requests(php)
			: space_read_pointer(php->space,
	                                     php->executor_globals +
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

bool stack_reader_is_whole_chain(const struct stack_reader *reader)
{
	return reader->chain_state == CHAIN_ENDED;
}

size_t stack_reader_doubted_count(const struct stack_reader *reader)
{
	return reader->first_sound;
}

struct region stack_reader_copied_memory(const struct stack_reader *reader)
{
	const struct vm_window *top = &reader->chain.top;
	return (struct region){top->start, top->bytes.len, top->bytes.data};
}

uint32_t stack_reader_place_of(const struct stack_reader *reader, size_t index)
{
	return reader->places[index] < reader->stack.depth ? reader->places[index]
	                                                   : STACK_NOT_SHOWN;
}
