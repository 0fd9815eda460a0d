#include "libcommon/zend/stack/position.h"

#include "libcommon/zend/accessor.h"

// What zend_vm_kind() returns.
enum vm_kind {
	VM_KIND_CALL = 1,
	VM_KIND_HYBRID = 4,
	VM_KIND_TAIL_CALL = 5,
};

struct vm_registers {
	uint8_t frame;
	uint8_t op;
};

// Words of NT_PRSTATUS.
static const struct {
	enum instruction_set instructions;
	uint8_t pc;
	struct vm_registers global;    // GCC reserves these in all of the VM
	struct vm_registers tail_call; // the first two arguments of clang's preserve_none
} processor =
#if defined(__x86_64__)
	{INSTRUCTIONS_X86_64, 16, {1, 0}, {3, 2}}; // r14, r15; r12, r13
#elif defined(__aarch64__)
	{INSTRUCTIONS_AARCH64, 32, {27, 28}, {20, 21}};
#else
	{INSTRUCTIONS_X86_64,
         VM_NO_REGISTER,
         {VM_NO_REGISTER, VM_NO_REGISTER},
         {VM_NO_REGISTER, VM_NO_REGISTER}};
#endif

enum {
	// The usual path of an instruction's handler ends within so many bytes.
	HANDLER_BYTES = 1024,
	// The interpreter's handlers lie so near to zend_vm_kind(), and the JIT's buffer does not.
	VM_CODE_BYTES = 4 * 1024 * 1024,
};

// The last bytes of the JIT's buffer. It begins with code that all functions share.
struct jit_tail {
	remote_addr code_end;
	remote_addr shared_code_end;
};

void position_finder_init(struct position_finder *finder, const struct interpreter *php)
{
	char code[ACCESSOR_MAX_CODE];
	struct span span = {php->vm_kind_code, code, sizeof(code), 0};
	if (php->vm_kind_code)
		space_read_spans(php->space, &span, 1);
	const uint32_t kind =
		accessor_small_constant(processor.instructions, (struct str){code, span.got});

	// From 7.2 on, a build with GCC's registers has the hybrid VM. Before that, most builds are
	// GCC's, and in any other the registers just do not fit.
	const bool has_none = kind == VM_KIND_CALL && layout_is_at_least(php->layout, 7, 2);
	const struct vm_registers registers =
		has_none                    ? (struct vm_registers){VM_NO_REGISTER, VM_NO_REGISTER}
		: kind == VM_KIND_TAIL_CALL ? processor.tail_call
					    : processor.global;
	*finder = (struct position_finder){
		.php = php,
		.frame_word = registers.frame,
		.op_word = registers.op,
		.pc_word = processor.pc,
		// From 8.5 on, such a build passes the instruction from handler to handler.
		.stores_every_op = has_none && !layout_is_at_least(php->layout, 8, 5),
		.jit = layout_is_at_least(php->layout, 8, 0) ? JIT_NOT_SOUGHT : JIT_ABSENT,
	};
}

static bool read_jit_tail(struct space *space, remote_addr end, struct jit_tail *tail)
{
	return space_read(space, end - sizeof(*tail), tail, sizeof(*tail));
}

// It is the end of opcache's shared memory, and is not executable while it is being written.
static bool is_jit_buffer(struct space *space, const struct mapping *mapping)
{
	struct jit_tail tail;
	return mapping->shared &&
	       (mapping->executable || str_ends_with(str_from(mapping->path), STR("(deleted)"))) &&
	       read_jit_tail(space, mapping->end, &tail) && mapping->start < tail.shared_code_end &&
	       tail.shared_code_end <= tail.code_end && tail.code_end < mapping->end;
}

// False if the process has ended.
static bool find_jit_buffer(struct space *space, struct range *buffer)
{
	AUTO(mapping_list_free) struct mapping_list list = {0};
	if (!space_list_mappings(space, &list, &(struct error){0}) || list.count == 0)
		return false;
	*buffer = (struct range){0};
	for (size_t i = 0; i < list.count && !buffer->end; i++)
		if (is_jit_buffer(space, &list.items[i]))
			*buffer = (struct range){list.items[i].start, list.items[i].end};
	return true;
}

// Listing a process's memory takes as long as a hundred samples, so it is done once for all the
// threads and forks of one PHP. They are told by the random address of their list of extensions.
static bool find_shared_jit_buffer(const struct interpreter *php, struct range *buffer)
{
	static _Thread_local struct {
		remote_addr extensions;
		struct range buffer;
	} last;
	const remote_addr extensions =
		php->module_registry
			? space_read_pointer(php->space, php->module_registry +
	                                                         offsetof(struct php_array, data))
			: 0;
	if (!extensions || extensions != last.extensions) {
		if (!find_jit_buffer(php->space, &last.buffer))
			return false;
		last.extensions = extensions;
	}
	*buffer = last.buffer;
	return true;
}

// Opcache makes the buffer before any PHP code runs.
void position_finder_seek_jit(struct position_finder *finder)
{
	if (finder->jit == JIT_NOT_SOUGHT &&
	    find_shared_jit_buffer(finder->php, &finder->jit_buffer))
		finder->jit = finder->jit_buffer.end ? JIT_EMPTY : JIT_ABSENT;
}

// A trace runs the functions that it calls as well, and leaves no mark on them. So once there is
// any JIT code, any function may be in it. That is assumed too of a process that has ended unseen.
static bool may_run_jit_code(struct position_finder *finder)
{
	position_finder_seek_jit(finder);
	struct jit_tail tail;
	if (finder->jit == JIT_EMPTY &&
	    read_jit_tail(finder->php->space, finder->jit_buffer.end, &tail) &&
	    tail.code_end != tail.shared_code_end)
		finder->jit = JIT_HAS_CODE;
	return finder->jit == JIT_NOT_SOUGHT || finder->jit == JIT_HAS_CODE;
}

static bool is_in_jit_buffer(const struct position_finder *finder, remote_addr addr)
{
	return addr >= finder->jit_buffer.start && addr < finder->jit_buffer.end;
}

// JIT code takes the place of the handler where it is entered.
static bool is_in_handler(const struct position_finder *finder, const struct op_site *site,
                          uint64_t pc)
{
	return pc - site->op.handler < HANDLER_BYTES &&
	       pc - finder->php->vm_kind_code + VM_CODE_BYTES < UINT64_C(2) * VM_CODE_BYTES;
}

bool position_is_running(struct position_finder *finder, const struct op_site *site, uint64_t pc)
{
	if (is_in_jit_buffer(finder, pc))
		finder->jit = JIT_HAS_CODE;
	return site->has_op && (is_in_handler(finder, site, pc) || !may_run_jit_code(finder));
}

// A frameless call sets its result to null first, and its instruction stays stored after it has
// returned. Those that fill an array make it their result at the start.
static bool may_be_unfinished(const struct op_site *site, uint8_t result_type, bool is_current)
{
	return site->frameless &&
	       (result_type == PHP_TYPE_NULL || (is_current && result_type == PHP_TYPE_ARRAY));
}

struct position position_find(struct position_finder *finder, struct call_end call,
                              const struct vm_instant *instant)
{
	const struct op_site *site = call.site;
	if (instant->has_running_op && position_is_running(finder, site, instant->pc))
		return (struct position){true, site->frameless != NULL};
	if (call.frame->is_unwinding)
		return (struct position){.has_line = true};

	if (may_run_jit_code(finder)) {
		const bool is_in_jit = instant->pc && is_in_jit_buffer(finder, instant->pc);
		const bool is_in_call =
			!is_in_jit && may_be_unfinished(site, instant->result_type,
		                                        instant->pc && !instant->has_running_op);
		return (struct position){is_in_call, is_in_call};
	}

	// The registers hold something else only in C code, which a handler calls after storing.
	const bool is_in_c = instant->pc && finder->frame_word != VM_NO_REGISTER;
	const bool is_current = site->has_op && (is_in_c || finder->stores_every_op);
	if (may_be_unfinished(site, instant->result_type, is_current))
		return (struct position){true, true};
	if (is_current)
		return (struct position){.has_line = true};
	const enum op_lag lag = op_lag_of(&finder->lags, finder->php, call);
	return (struct position){lag != LAG_FAR,
	                         may_be_unfinished(site, instant->result_type, lag == LAG_SHORT)};
}
