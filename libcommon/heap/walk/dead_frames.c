#include "libcommon/heap/walk/dead_frames.h"

#include "libcommon/space/ranges.h"
#include "libcommon/zend/stack/call_fit.h"
#include "libcommon/zend/value/values.h"
#include "libcommon/zend/value/variables.h"

enum {
	SLOT = sizeof(struct php_zval),
	PAGE_HEADER = 2 * SLOT,
	MAX_PAGES = 1 << 16,
	MAX_FRAMES = 1 << 24,
	MAX_LIVING_FRAMES = 100000,
	MAX_MAGIC_ARGUMENTS = 1024,
	MAX_OPS_READ = 1 << 27,
	MAX_NAME = 64,
	GENERATOR_IS_RUNNING = 1,
};

struct pending_call {
	remote_addr addr;
	uint64_t compiled_size; // or 0
};

static uint32_t read_u32(const struct interpreter *php, remote_addr addr)
{
	uint32_t value = 0;
	space_read(php->space, addr, &value, sizeof(value));
	return value;
}

static bool string_is(const struct interpreter *php, remote_addr holder, struct str name)
{
	AUTO(buffer_free) struct buffer text = {0};
	return php_string_read(php->space, space_read_pointer(php->space, holder), MAX_NAME,
	                       &text) &&
	       php_names_equal(buffer_str(&text), name);
}

bool dead_class_is(const struct interpreter *php, remote_addr class, struct str name)
{
	return class && string_is(php, class + php->layout->ce_name, name);
}

// As PHP works it out for a call. 0 if there is no frame.
static uint64_t read_frame(const struct interpreter *php, remote_addr addr,
                           struct dead_frame *frame)
{
	const struct layout *layout = php->layout;
	const remote_addr function = space_read_pointer(php->space, addr + layout->ex_func);
	struct php_zval this;
	uint8_t type;
	if (!space_read(php->space, addr + layout->ex_this, &this, sizeof(this)) ||
	    !space_read(php->space, function, &type, sizeof(type)) ||
	    (type != PHP_INTERNAL_FUNCTION && type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE))
		return 0;
	*frame = (struct dead_frame){
		.addr = addr,
		.caller = space_read_pointer(php->space, addr + layout->ex_prev),
		.is_called_from_c =
			field_u32(&this, offsetof(struct php_zval, type)) & layout->call_top,
	};

	uint64_t slots = this.u2;
	// From 8.2 on the count of temporaries is in the part that built-ins have too.
	if (type != PHP_INTERNAL_FUNCTION || layout->fn_temporary_count < layout->fn_variable_count)
		slots += read_u32(php, function + layout->fn_temporary_count);
	if (type != PHP_INTERNAL_FUNCTION) {
		const uint32_t declared = read_u32(php, function + layout->fn_arg_count);
		slots += read_u32(php, function + layout->fn_variable_count);
		slots -= MIN(declared, this.u2);
		frame->last_call = space_read_pointer(php->space, addr + layout->ex_call);
	}
	return frame_slot_addr(layout, 0, slots);
}

// The frame of __call() was made for the original arguments as well, whose number is lost.
static bool may_be_longer(const struct interpreter *php, remote_addr frame)
{
	const remote_addr name =
		space_read_pointer(php->space, frame + php->layout->ex_func) + php->layout->fn_name;
	return string_is(php, name, STR("__call")) || string_is(php, name, STR("__callStatic"));
}

// Where the frame after `last` starts, if not at `next`; `end` if there is none.
static remote_addr skip_lost_arguments(const struct interpreter *php, const struct dead_frame *last,
                                       remote_addr next, remote_addr end)
{
	// Old frames may show through in between, so it must be one that `last` is tied to.
	remote_addr first_pending = last->last_call;
	for (size_t i = 0; first_pending && i < MAX_MAGIC_ARGUMENTS; i++) {
		const remote_addr earlier =
			space_read_pointer(php->space, first_pending + php->layout->ex_prev);
		if (!earlier)
			break;
		first_pending = earlier;
	}
	struct dead_frame frame;
	for (size_t i = 0; i < MAX_MAGIC_ARGUMENTS && next < end; i++, next += SLOT) {
		const uint64_t size = read_frame(php, next, &frame);
		if (size && size <= end - next &&
		    (first_pending ? next == first_pending
		                   : frame.caller == last->addr || frame.is_called_from_c))
			break;
	}
	return next;
}

// Goes back through a frame's instructions, to those that began its unfinished calls.
struct call_cursor {
	remote_addr first;
	remote_addr opline;
	bool is_calling; // then the first to be found is the call that it is in
};

static struct call_cursor open_calls(const struct interpreter *php, remote_addr frame)
{
	const struct layout *layout = php->layout;
	const remote_addr function = space_read_pointer(php->space, frame + layout->ex_func);
	struct call_cursor cursor = {
		.first = space_read_pointer(php->space, function + layout->fn_opcodes),
		.opline = space_read_pointer(php->space, frame + layout->ex_opline),
	};
	struct php_op op;
	if ((cursor.opline - cursor.first) / sizeof(op) >=
	            read_u32(php, function + layout->fn_op_count) ||
	    !space_read(php->space, cursor.opline, &op, sizeof(op)))
		return (struct call_cursor){0};
	cursor.is_calling = opcode_makes_call(layout, op.opcode);
	return cursor;
}

// Of the next call outwards, or 0 if it has none.
static uint64_t next_compiled_size(struct dead_frames *frames, const struct interpreter *php,
                                   struct call_cursor *cursor)
{
	const struct layout *layout = php->layout;
	struct php_op op;
	for (uint64_t depth = 1;
	     cursor->opline > cursor->first && frames->ops_read++ < MAX_OPS_READ;) {
		cursor->opline -= sizeof(op);
		if (!space_read(php->space, cursor->opline, &op, sizeof(op)))
			break;
		if (opcode_ends_call(layout, op.opcode))
			depth++;
		else if (opcode_begins_call(layout, op.opcode) && --depth == 0)
			return op.opcode == layout->op_init_fcall ? op.op1 : 0;
	}
	return 0;
}

// For items that start with their address.
static const void *find_at(const struct table *table, remote_addr addr)
{
	struct table_probe probe = table_probe(table, hash_pair(addr, 0));
	const remote_addr *item;
	while ((item = table_next(&probe)) && *item != addr)
		;
	return item;
}

static void note_pending_calls(struct dead_frames *frames, const struct interpreter *php,
                               remote_addr maker)
{
	remote_addr addr = space_read_pointer(php->space, maker + php->layout->ex_call);
	if (!addr)
		return;
	struct call_cursor cursor = open_calls(php, maker);
	if (cursor.is_calling)
		next_compiled_size(frames, php, &cursor);
	for (; addr && !find_at(&frames->pending, addr) && frames->pending.count < MAX_FRAMES;
	     addr = space_read_pointer(php->space, addr + php->layout->ex_prev)) {
		struct pending_call *call = arena_alloc(&frames->arena, sizeof(*call));
		*call = (struct pending_call){addr, next_compiled_size(frames, php, &cursor)};
		table_add(&frames->pending, hash_pair(addr, 0), call);
	}
}

// Also sets `is_pending`. A frame's maker lies below it, and so has been seen.
static uint64_t compiled_size(struct dead_frames *frames, const struct interpreter *php,
                              struct dead_frame *frame)
{
	const struct pending_call *pending = find_at(&frames->pending, frame->addr);
	frame->is_pending = pending != NULL;
	if (pending)
		return pending->compiled_size;
	if (frame->last_call)
		note_pending_calls(frames, php, frame->addr);
	struct call_cursor cursor = open_calls(php, frame->caller);
	return cursor.is_calling && !frame->is_called_from_c
	               ? next_compiled_size(frames, php, &cursor)
	               : 0;
}

static bool is_boundary(const struct interpreter *php, remote_addr addr, remote_addr end)
{
	struct dead_frame ignored;
	return addr == end || (addr < end && read_frame(php, addr, &ignored));
}

static bool read_page(struct dead_frames *frames, const struct interpreter *php, remote_addr addr,
                      remote_addr end)
{
	while (addr < end && frames->count < MAX_FRAMES) {
		struct dead_frame frame;
		uint64_t size = read_frame(php, addr, &frame);
		if (!size || size > end - addr)
			return false;
		const uint64_t compiled = compiled_size(frames, php, &frame);
		if (frames->sizing == SIZE_AS_COMPILED && compiled > size &&
		    is_boundary(php, addr + compiled, end))
			size = compiled;
		APPEND(frames, frame);
		addr = may_be_longer(php, addr) ? skip_lost_arguments(php, &frame, addr + size, end)
		                                : addr + size;
	}
	return addr == end;
}

// The frame of the shutdown function, or the top of the VM stack if none is running.
static remote_addr find_first_living(const struct interpreter *php)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;
	remote_addr first =
		space_read_pointer(space, php->executor_globals + layout->eg_vm_stack_top);
	remote_addr addr =
		space_read_pointer(space, php->executor_globals + layout->eg_current_execute_data);
	for (size_t i = 0; addr && i < MAX_LIVING_FRAMES; i++) {
		if (space_read_pointer(space, addr + layout->ex_func))
			first = addr;
		addr = space_read_pointer(space, addr + layout->ex_prev);
	}
	return first;
}

static bool read_pages(struct dead_frames *frames, const struct interpreter *php)
{
	const remote_addr living = find_first_living(php);
	AUTO(free) struct range *pages = NULL;
	size_t count = 0, capacity = 0;
	remote_addr addr =
		space_read_pointer(php->space, php->executor_globals + php->layout->eg_vm_stack);
	struct php_block page;
	for (size_t i = 0; addr; i++, addr = page.previous) {
		if (i == MAX_PAGES || !space_read(php->space, addr, &page, sizeof(page)))
			return false;
		if (count == 0 && (living < addr || living > page.end))
			continue;
		RESERVE(pages, capacity, count + 1);
		pages[count] = (struct range){addr + PAGE_HEADER, count ? page.top : living};
		count++;
	}
	// Before 7.4 the very first slot is left empty.
	if (count > 0 && !is_boundary(php, pages[count - 1].start, pages[count - 1].end))
		pages[count - 1].start += SLOT;
	while (count-- > 0)
		if (!read_page(frames, php, pages[count].start, pages[count].end))
			return false;
	return true;
}

// Its flags follow its placeholder, and in later patch releases a pointer to its function.
static bool is_running(const struct interpreter *php, remote_addr generator, remote_addr frame)
{
	const struct layout *layout = php->layout;
	remote_addr flags = generator + layout->generator_placeholder + layout->ex_size;
	if (space_read_pointer(php->space, flags) ==
	    space_read_pointer(php->space, frame + layout->ex_func))
		flags += sizeof(remote_addr);
	return read_u32(php, flags) & GENERATOR_IS_RUNNING;
}

static void add_if_running_generator(struct dead_frames *frames, const struct interpreter *php,
                                     remote_addr object)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;
	// The first test is only the cheaper one.
	if (space_read_pointer(space, object + layout->generator_placeholder + layout->ex_this) !=
	            object ||
	    !dead_class_is(php,
	                   space_read_pointer(space, object + offsetof(struct php_object, class)),
	                   STR("Generator")))
		return;
	const remote_addr frame =
		space_read_pointer(space, object + layout->generator_execute_data);
	if (!frame || !is_running(php, object, frame))
		return;
	struct running_generator found = {
		.frame = frame, .resumer = space_read_pointer(space, frame + layout->ex_prev)};
	if (!space_read_pointer(space, found.resumer + layout->ex_func)) {
		found.placeholder = found.resumer;
		found.resumer = space_read_pointer(space, found.placeholder + layout->ex_prev);
	}
	RESERVE(frames->generators, frames->generator_capacity, frames->generator_count + 1);
	frames->generators[frames->generator_count++] = found;
}

static void read_generators(struct dead_frames *frames, const struct interpreter *php)
{
	const remote_addr table =
		space_read_pointer(php->space, php->executor_globals + php->layout->eg_objects);
	const uint32_t top = read_u32(php, php->executor_globals + php->layout->eg_objects_top);
	remote_addr object;
	// Entry 0 is unused, and a free one has its low bit set.
	for (uint32_t i = 1;
	     i < top && space_read(php->space, table + i * sizeof(object), &object, sizeof(object));
	     i++)
		if (!(object & 1))
			add_if_running_generator(frames, php, object);
}

bool dead_frames_have(const struct dead_frames *frames, remote_addr addr)
{
	return find_at(&frames->by_address, addr) != NULL;
}

bool dead_frames_read(struct dead_frames *frames, const struct interpreter *php,
                      enum frame_sizing sizing)
{
	frames->sizing = sizing;
	read_generators(frames, php);
	for (size_t i = 0; i < frames->generator_count; i++)
		note_pending_calls(frames, php, frames->generators[i].frame);
	if (!read_pages(frames, php))
		return false;
	for (size_t i = 0; i < frames->count; i++)
		table_add(&frames->by_address, hash_pair(frames->items[i].addr, 0),
		          &frames->items[i]);
	return true;
}

void dead_frames_free(struct dead_frames *frames)
{
	free(frames->items);
	free(frames->generators);
	table_free(&frames->by_address);
	table_free(&frames->pending);
	arena_free(&frames->arena);
}
