#include "libcommon/zend/stack/suspended_search.h"

#include <errno.h>

#include "libcommon/base/sorted.h"
#include "libcommon/zend/coroutine.h"
#include "libcommon/zend/page_map.h"
#include "libcommon/zend/value/values.h"

// A fiber and a generator each take between these two as well.
enum {
	MIN_SLOT_SIZE = COROUTINE_MIN_CONTEXT_SIZE,
	MAX_SLOT_SIZE = COROUTINE_MAX_CONTEXT_SIZE,
};

struct search {
	const struct interpreter *php;
	struct allocator allocator; // its chunks are sorted
	// Both classes are final. 0 where PHP has none.
	remote_addr fiber_class;
	remote_addr generator_class;
	struct buffer pages;
	struct suspendables *found;
	struct suspendables awaited;
};

// Before PHP 8.1, Fiber can be the name of a user's class.
static remote_addr find_built_in_class(const struct interpreter *php, struct str name)
{
	const remote_addr classes =
		space_read_pointer(php->space, php->executor_globals + php->layout->eg_class_table);
	struct php_zval entry;
	uint8_t type;
	return table_find_name(php, classes, name, &entry) &&
	                       space_read(php->space, entry.value, &type, sizeof(type)) &&
	                       type != PHP_USER_CLASS
	               ? entry.value
	               : 0;
}

// A free slot keeps its contents, but for its first word. That leads to the next free one.
static bool is_free_slot(const struct allocator *allocator, remote_addr first_word)
{
	const remote_addr chunk = first_word - first_word % ALLOCATOR_CHUNK_SIZE;
	return !first_word || bsearch(&chunk, allocator->chunks, allocator->chunk_count,
	                              sizeof(chunk), compare_addresses);
}

// A test that needs no further read, since most slots fail it.
static bool may_be_context(const struct search *search, const char *slot)
{
	struct coroutine_context context;
	memcpy(&context, slot, sizeof(context));
	return context.page % ALLOCATOR_PAGE_SIZE == 0 && context.page < context.top &&
	       context.top <= context.end && context.end % ALLOCATOR_PAGE_SIZE == 0 &&
	       context.innermost && !is_free_slot(&search->allocator, context.bailout);
}

static void look_at_slot(struct search *search, remote_addr addr, const char *slot, uint32_t size)
{
	const struct layout *layout = search->php->layout;
	const remote_addr class = field_u64(slot, offsetof(struct php_object, class));
	if (class && class == search->fiber_class) {
		APPEND(search->found, (struct suspendable){addr, class, SUSPENDED_FIBER});
	} else if (class && class == search->generator_class) {
		if (size < layout->generator_placeholder ||
		    !field_u64(slot, layout->generator_execute_data))
			return;
		APPEND(search->found, (struct suspendable){addr, class, SUSPENDED_GENERATOR});
		const remote_addr inner = field_u64(slot, layout->generator_parent);
		if (inner)
			APPEND(&search->awaited, (struct suspendable){.addr = inner});
	} else if (may_be_context(search, slot)) {
		APPEND(search->found, (struct suspendable){addr, 0, SUSPENDED_COROUTINE});
	}
}

static void search_chunk(struct search *search, remote_addr chunk)
{
	struct space *space = search->php->space;
	struct page_map map;
	if (!page_map_read(&map, &search->allocator, space, chunk))
		return;

	char *copy = buffer_reserve(&search->pages, ALLOCATOR_CHUNK_SIZE);
	struct span runs[ALLOCATOR_CHUNK_PAGES];
	uint32_t slot_sizes[ALLOCATOR_CHUNK_PAGES];
	size_t count = 0;
	for (uint32_t page = 1; page < ALLOCATOR_CHUNK_PAGES;) {
		const struct run_shape shape = page_map_is_used(&map, page)
		                                       ? page_map_run(&map, page)
		                                       : (struct run_shape){0};
		const size_t offset = (size_t)page * ALLOCATOR_PAGE_SIZE;
		if (shape.slot_size >= MIN_SLOT_SIZE && shape.slot_size <= MAX_SLOT_SIZE) {
			slot_sizes[count] = shape.slot_size;
			runs[count++] =
				(struct span){chunk + offset, copy + offset,
			                      (size_t)shape.slot_count * shape.slot_size, 0};
		}
		page += MAX(shape.pages, 1);
	}
	space_read_spans(space, runs, count);
	for (size_t i = 0; i < count; i++)
		for (size_t at = 0; at + slot_sizes[i] <= runs[i].got; at += slot_sizes[i])
			look_at_slot(search, runs[i].addr + at, (const char *)runs[i].into + at,
			             slot_sizes[i]);
}

static void leave_out_awaited(struct suspendables *found, struct suspendables *awaited)
{
	if (awaited->count == 0)
		return;
	sort_by_address(awaited->items, awaited->count, sizeof(*awaited->items));
	size_t kept = 0;
	for (size_t i = 0; i < found->count; i++)
		if (!bsearch(&found->items[i], awaited->items, awaited->count,
		             sizeof(*awaited->items), compare_addresses))
			found->items[kept++] = found->items[i];
	found->count = kept;
}

bool suspendables_find(struct suspendables *found, const struct interpreter *php, struct error *err)
{
	if (!php->layout->heap_is_known)
		return error_set(err, "that needs PHP 7.3 or later");
	struct search search = {
		.php = php,
		.fiber_class = find_built_in_class(php, STR("Fiber")),
		.generator_class = find_built_in_class(php, STR("Generator")),
		.found = found,
	};
	struct allocator *allocator = &search.allocator;
	const bool ok =
		allocator_find(allocator, php, err) && allocator_read(allocator, php->space, err) &&
		(!allocator->has_broken_list ||
	         error_set_code(err, EAGAIN, "its heap grew or shrank at every try. Try again"));
	sort_by_address(allocator->chunks, allocator->chunk_count, sizeof(*allocator->chunks));
	for (size_t i = 0; ok && i < allocator->chunk_count; i++)
		search_chunk(&search, allocator->chunks[i]);
	leave_out_awaited(found, &search.awaited);

	allocator_free(allocator);
	buffer_free(&search.pages);
	suspendables_free(&search.awaited);
	return ok;
}
