#include "libcommon/zend/coroutine.h"

#include "libcommon/trace/sample.h"

enum {
	// A page of the VM stack starts with its header, in whole slots.
	PAGE_HEADER_SIZE = 2 * sizeof(struct php_zval),
	MAX_PAGE_SIZE = 2 * 1024 * 1024,
};

size_t coroutine_base_offset(const struct layout *layout)
{
	return PAGE_HEADER_SIZE + (size_t)layout->ex_slots;
}

size_t coroutine_bottom_size(const struct layout *layout)
{
	return coroutine_base_offset(layout) + layout->ex_size;
}

bool coroutine_page_fits(const struct layout *layout, remote_addr page, struct php_block header)
{
	return !header.previous && header.top >= page + PAGE_HEADER_SIZE &&
	       header.top <= header.end && header.end - page >= coroutine_bottom_size(layout) &&
	       header.end - page <= MAX_PAGE_SIZE;
}

bool coroutine_starts_at(const struct layout *layout, remote_addr page, const char *bottom)
{
	struct php_block header;
	memcpy(&header, bottom, sizeof(header));
	const char *base = bottom + coroutine_base_offset(layout);
	return coroutine_page_fits(layout, page, header) && field_u64(base, layout->ex_func) &&
	       !field_u64(base, layout->ex_opline) && !field_u64(base, layout->ex_prev) &&
	       !field_u64(base, layout->ex_this) &&
	       !field_u32(base, layout->ex_this + offsetof(struct php_zval, type));
}

remote_addr coroutine_first_page(const struct interpreter *php,
                                 const struct coroutine_context *context, uint32_t *depth)
{
	if (context->top <= context->page || context->top > context->end ||
	    space_read_pointer(php->space, context->page + offsetof(struct php_block, end)) !=
	            context->end)
		return 0;
	remote_addr frame = context->innermost;
	for (; *depth < SAMPLE_MAX_DEPTH; ++*depth) {
		const remote_addr caller =
			space_read_pointer(php->space, frame + php->layout->ex_prev);
		if (!caller)
			return frame - coroutine_base_offset(php->layout);
		frame = caller;
	}
	return 0;
}
