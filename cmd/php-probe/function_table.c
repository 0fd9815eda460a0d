#include "cmd/php-probe/function_table.h"

#include "libcommon/base/buffer.h"

struct named_function *function_table_find(const struct function_table *functions, uint64_t id)
{
	// An id is a seeded hash already.
	struct table_probe probe = table_probe(&functions->by_id, id);
	return table_next(&probe);
}

static void spell(struct buffer *out, const struct name_record *record, struct str class,
                  struct str name)
{
	if (class.len > 0) {
		buffer_add_str(out, class);
		if (record->class_line)
			buffer_printf(out, ":%u", record->class_line);
		buffer_add_str(out, STR("::"));
	}
	buffer_add_str(out, record->kind == NAME_TOP_LEVEL ? STR("<main>") : name);
	if (record->kind == NAME_CLOSURE && str_ends_with(name, STR("{closure}"))) {
		out->len--;
		buffer_printf(out, ":%u}", record->line);
	}
}

struct named_function *function_table_add(struct function_table *functions,
                                          const struct name_record *record)
{
	struct named_function *function = function_table_find(functions, record->id);
	if (function)
		return function;
	const struct str class = str_from(record->texts);
	const struct str name = str_from(class.data + class.len + 1);
	const struct str file = str_from(name.data + name.len + 1);
	AUTO(buffer_free) struct buffer spelt = {0};
	spell(&spelt, record, class, name);

	function = arena_alloc(&functions->arena, sizeof(*function));
	*function = (struct named_function){
		.id = record->id,
		.name = arena_copy(&functions->arena, buffer_str(&spelt)),
		.file = arena_copy(&functions->arena, file),
		.line = record->line,
		.is_internal = record->kind == NAME_INTERNAL,
	};
	table_add(&functions->by_id, function->id, function);
	RESERVE(functions->items, functions->capacity, functions->count + 1);
	functions->items[functions->count++] = function;
	return function;
}

void function_table_free(struct function_table *functions)
{
	free(functions->items);
	table_free(&functions->by_id);
	arena_free(&functions->arena);
}
