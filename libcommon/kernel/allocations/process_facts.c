#include "libcommon/kernel/allocations/process_facts.h"

#include "libcommon/kernel/sampling/kernel_types.h"
#include "libcommon/zend/allocator.h"
#include "libcommon/zend/threads.h"

// Any will do, but one that is starting or ending has no heap.
static bool enter_a_thread(struct interpreter *php, struct allocator *allocator, struct error *err)
{
	AUTO(php_threads_free) struct php_threads threads = {0};
	if (!interpreter_locate(php->space, &(struct interpreter_hints){0}, php, err))
		return false;
	threads_list(php, &threads);
	error_set(err, "it has a thread-safe PHP, but no thread runs it");
	for (size_t i = 0; i < threads.count; i++)
		if (threads_enter(php, threads.items[i].record) &&
		    allocator_find(allocator, php, err) &&
		    allocator_read(allocator, php->space, err))
			return true;
	return false;
}

// The blocks are in the same order in every thread.
static bool place_blocks(struct thread_table *table, const struct interpreter *php,
                         remote_addr heap, struct error *err)
{
	remote_addr blocks[THREAD_MAX_GLOBALS];
	const size_t count =
		thread_list_globals(php->space, php->tsrm.record, blocks, ARRAY_LENGTH(blocks));
	table->executor_block = table->sapi_block = table->allocator_block = UINT32_MAX;
	for (uint32_t i = (uint32_t)count; i-- > 0;) {
		if (blocks[i] == php->executor_globals)
			table->executor_block = i;
		else if (blocks[i] == php->sapi_globals)
			table->sapi_block = i;
		else if (space_read_pointer(php->space, blocks[i]) == heap)
			table->allocator_block = i;
	}
	return (table->executor_block < count && table->sapi_block < count &&
	        table->allocator_block < count) ||
	       error_set(err, "the globals of its PHP threads are not as expected");
}

static bool read_thread_safe(struct process_facts *facts, struct space *space,
                             struct allocator *allocator, struct error *err)
{
	if (!facts->task_thread_pointer &&
	    !kernel_types_find_thread_pointer(&facts->task_thread_pointer, err))
		return error_prefix(err, "its PHP is thread-safe");
	struct interpreter php = {.space = space};
	struct thread_table *table = &facts->allocator.threads;
	if (!enter_a_thread(&php, allocator, err) ||
	    !place_blocks(table, &php, allocator->heap, err))
		return false;
	if (php.tsrm.executor_offset)
		table->executor_offset = (uint32_t)(php.executor_globals - php.tsrm.record);
	table->buckets = php.tsrm.table;
	table->bucket_count = php.tsrm.table_size;
	table->task_thread_pointer = facts->task_thread_pointer;
	facts->watched.tsrm = php.tsrm;
	return true;
}

static bool read_plain(struct process_facts *facts, const struct loaded_php *loaded,
                       struct space *space, struct allocator *allocator, struct error *err)
{
	const struct interpreter php = {
		.space = space,
		.layout = loaded->binary->layout,
		.executor_globals = loaded->bias + loaded->binary->globals_addr,
	};
	if (!allocator_find(allocator, &php, err) || !allocator_read(allocator, space, err))
		return false;
	facts->allocator.globals = php.executor_globals;
	facts->allocator.sapi_globals = loaded->bias + loaded->binary->sapi_globals_addr;
	facts->allocator.heap = facts->watched.heap = allocator->heap;
	return true;
}

bool process_facts_read(struct process_facts *facts, const struct probed_process *process,
                        struct space *space, struct error *err)
{
	const struct php_binary *binary = process->php.binary;
	facts->allocator = (struct allocator_facts){0};
	facts->watched = (struct watched_process){.pid = process->pid};
	AUTO(allocator_free) struct allocator allocator = {0};
	if (!(binary->globals_addr ? read_plain(facts, &process->php, space, &allocator, err)
	                           : read_thread_safe(facts, space, &allocator, err))) {
		err->code = space->failure;
		return false;
	}
	facts->allocator.free_slots_offset = (uint32_t)(allocator.free_slots_addr - allocator.heap);
	facts->allocator.huge_list_offset = (uint32_t)(allocator.huge_list_addr - allocator.heap);
	facts->allocator.page_map_offset = allocator.page_map_offset;
	// A free slot then holds its link twice.
	facts->allocator.smallest_size = layout_is_at_least(binary->layout, 8, 4) ? 16 : 8;
	return true;
}
