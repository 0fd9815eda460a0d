#include "libcommon/kernel/function_table.h"

#include "libcommon/zend/stack/spelling.h"

void *function_table_find(const struct function_table *table, uint32_t generation, uint64_t id)
{
	// An id is a seeded hash already.
	struct table_probe probe = table_probe(&table->generations[generation % 2].by_id, id);
	return table_next(&probe);
}

void *function_table_add(struct function_table *table, const struct name_record *record,
                         size_t size)
{
	struct named_function *function =
		function_table_find(table, record->head.generation, record->id);
	if (function)
		return function;
	const struct str class = str_from(record->texts);
	const struct str name = str_from(class.data + class.len + 1);
	const struct str file = str_from(name.data + name.len + 1);
	AUTO(buffer_free) struct buffer spelt = {0};
	spell_function(&spelt, class,
	               record->class_line ? (int64_t)record->class_line : FRAME_NO_LINE,
	               record->kind == NAME_TOP_LEVEL ? FRAME_TOP_LEVEL : name,
	               record->kind == NAME_CLOSURE ? (int64_t)record->line : FRAME_NO_LINE);

	struct name_generation *names = &table->generations[record->head.generation % 2];
	function = memset(arena_alloc(&names->arena, size), 0, size);
	*function = (struct named_function){
		.name = arena_copy(&names->arena, buffer_str(&spelt)),
		.file = arena_copy(&names->arena, file),
		.line = record->line,
		.is_internal = record->kind == NAME_INTERNAL,
	};
	table_add(&names->by_id, record->id, function);
	return function;
}

bool function_table_decode_stack(const struct function_table *table,
                                 const struct stack_record *record, size_t size,
                                 struct frame_table *frames, struct frame_list *list)
{
	const struct stack_entry *entries = record->entries;
	const size_t depth = (size - offsetof(struct stack_record, entries)) / sizeof(*entries);
	for (size_t start = 0, end; start < depth; start = end) {
		end = start + 1;
		while (entries[start].is_delegating && end < depth && entries[end].is_delegating)
			end++;
		for (size_t i = end; i-- > start;) {
			const struct named_function *function = function_table_find(
				table, record->head.generation, entries[i].name);
			if (!function)
				return false;
			const struct frame frame = {
				.function = function->name,
				.file = function->is_internal ? FRAME_INTERNAL_FILE
			                                      : function->file,
				.line = function->is_internal ? FRAME_NO_LINE
			                                      : (int64_t)entries[i].line,
			};
			frame_list_add(list, frame_table_intern(frames, &frame));
		}
	}
	return true;
}

size_t function_table_bytes(const struct function_table *table)
{
	return table->generations[table->generation % 2].arena.bytes;
}

static void forget(struct name_generation *names)
{
	table_free(&names->by_id);
	arena_free(&names->arena);
}

// The records that are waiting still need the last generation's names, but not those from before.
void function_table_renew(struct function_table *table, volatile struct control *control)
{
	forget(&table->generations[++table->generation % 2]);
	control->generation = table->generation;
}

void function_table_free(struct function_table *table)
{
	forget(&table->generations[0]);
	forget(&table->generations[1]);
}
