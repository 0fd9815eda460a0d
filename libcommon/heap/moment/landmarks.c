#include "libcommon/heap/moment/landmarks.h"

#include <stdio.h>

#include "libcommon/process/pause.h"
#include "libcommon/space/image.h"
#include "libcommon/zend/value/values.h"

#define MESSAGE STR("Allowed memory size of %zu bytes exhausted (tried to allocate %zu bytes)")

enum {
	// As far from the text before it as can be, and read before any argument is taken.
	WATCHED_BYTE = 22,
	SEARCH_STEP = 256 * 1024,
	// The formatting functions have buffers of a few KiB between their caller and the top.
	STACK_WORDS = 2048,
	MAX_BUILT_IN_FRAMES = 4096,
};

struct request_code landmarks_find_request_code(struct space *space, remote_addr known_addr,
                                                struct symbol_cache *cache)
{
	AUTO(mapping_list_free) struct mapping_list list = {0};
	struct error ignored;
	struct image_head head;
	space_list_mappings(space, &list, &ignored);
	const struct mapping *known =
		known_addr ? image_find(space, &list, known_addr, &head) : NULL;
	struct symbol symbols[] = {{"php_request_startup", 0}, {"php_request_shutdown", 0}};
	for (size_t i = 0; i < list.count && !symbols[0].addr; i++) {
		const struct mapping *file = &list.items[i];
		if (file->inode && file->file_offset == 0 && !file->shared &&
		    (file == known || file->is_program ||
		     strstr(str_after_last(str_from(file->path), '/').data, "php")))
			symbols_find(space, file, symbols, ARRAY_LENGTH(symbols), cache);
	}
	return (struct request_code){symbols[0].addr, symbols[1].addr};
}

// From the end, because constants follow the code, and reading a page makes it resident.
static remote_addr search_backwards(struct space *space, struct range range)
{
	AUTO(free) char *bytes = xcalloc(SEARCH_STEP + MESSAGE.len, 1);
	for (remote_addr start = range.end; start > range.start;) {
		start -= MIN(start - range.start, SEARCH_STEP);
		struct span span = {start, bytes, MIN(range.end - start, SEARCH_STEP + MESSAGE.len),
		                    0};
		space_read_spans(space, &span, 1);
		const char *found = memmem(bytes, span.got, MESSAGE.data, MESSAGE.len);
		if (found)
			return start + (uint64_t)(found - bytes) + WATCHED_BYTE;
	}
	return 0;
}

remote_addr landmarks_find_limit_message(struct space *space, remote_addr code, remote_addr guess)
{
	const remote_addr start = guess - WATCHED_BYTE;
	if (guess && search_backwards(space, (struct range){start, start + MESSAGE.len}))
		return guess;

	AUTO(mapping_list_free) struct mapping_list list = {0};
	AUTO(ranges_free) struct ranges segments = {0};
	struct error ignored;
	struct image_head head;
	space_list_mappings(space, &list, &ignored);
	const struct mapping *file = image_find(space, &list, code, &head);
	if (file)
		image_add_segments(&head, file->start, false, &segments);
	remote_addr found = 0;
	for (size_t i = segments.count; !found && i-- > 0;)
		found = search_backwards(space, segments.items[i]);
	return found;
}

// Where the next argument is, if these words are a va_list that has some left in registers.
static remote_addr next_argument(const uint64_t words[static 4])
{
#ifdef __x86_64__
	const uint32_t integer_offset = (uint32_t)words[0];
	const bool is_list = words[0] >> 32 == 48 && integer_offset <= 32;
	return is_list ? words[2] + integer_offset : 0;
#else
	const int32_t integer_offset = (int32_t)words[3];
	const bool is_list = integer_offset >= -64 && integer_offset <= -16;
	return is_list ? words[1] - (uint64_t)-integer_offset : 0;
#endif
}

// The message's two arguments are the limit and the size that was asked for. 0 if no call on the
// C stack has such arguments.
static uint64_t read_requested_size(struct space *space, remote_addr top,
                                    const struct allocator *heap)
{
	uint64_t words[STACK_WORDS];
	struct span span = {top, words, sizeof(words), 0};
	space_read_spans(space, &span, 1);
	const size_t count = span.got / sizeof(*words);
	const uint64_t room = heap->limit - MIN(heap->limit, heap->real_size);
	for (size_t i = 0; i + 4 <= count; i++) {
		const uint64_t at = (next_argument(&words[i]) - top) / sizeof(*words);
		if (at < count - 1 && words[at] == heap->limit &&
		    (words[at + 1] > room || room - words[at + 1] < ALLOCATOR_CHUNK_SIZE))
			return words[at + 1];
	}
	return 0;
}

remote_addr landmarks_user_frame(const struct interpreter *php)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;
	remote_addr frame =
		space_read_pointer(space, php->executor_globals + layout->eg_current_execute_data);
	for (int i = 0; frame && i < MAX_BUILT_IN_FRAMES; i++) {
		uint8_t type;
		if (space_read(space, space_read_pointer(space, frame + layout->ex_func), &type,
		               sizeof(type)) &&
		    type != PHP_INTERNAL_FUNCTION)
			return frame;
		frame = space_read_pointer(space, frame + layout->ex_prev);
	}
	return 0;
}

// As PHP finds it for its own message.
static void read_place(const struct interpreter *php, struct limit_error *error)
{
	const struct layout *layout = php->layout;
	struct space *space = php->space;
	const remote_addr frame = landmarks_user_frame(php);
	const remote_addr function = space_read_pointer(space, frame + layout->ex_func);
	remote_addr opline = space_read_pointer(space, frame + layout->ex_opline);
	if (!opline)
		opline = space_read_pointer(space, function + layout->fn_opcodes);
	struct php_op op;
	AUTO(buffer_free) struct buffer path = {0};
	const bool is_known =
		frame && space_read(space, opline, &op, sizeof(op)) &&
		php_string_read(space, space_read_pointer(space, function + layout->fn_filename),
	                        sizeof(error->file) - 1, &path) &&
		path.len > 0;
	snprintf(error->file, sizeof(error->file), "%s",
	         is_known ? buffer_cstring(&path) : "Unknown");
	error->line = is_known ? op.line : 0;
}

bool landmarks_read_limit_error(const struct interpreter *php, const struct process *thread,
                                const struct allocator *heap, struct limit_error *error)
{
	struct sleep_position position;
	sleep_read_position(thread, &position);
	error->requested_bytes = read_requested_size(php->space, position.stack_pointer, heap);
	if (!heap->limit || !error->requested_bytes)
		return false;
	error->is_now = true;
	read_place(php, error);
	return true;
}
