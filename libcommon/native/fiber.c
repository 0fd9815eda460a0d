#include "libcommon/native/fiber.h"

enum {
	// The rest of the fiber's context, and the pointer that follows it.
	WORDS_AFTER_STATUS = 8,
};

// The resumer is in a method of the fiber. After its status, a fiber has slots that only
// extensions fill, and then its caller's context, which starts with a stack pointer.
remote_addr fiber_find_resumer_stack(const struct interpreter *php,
                                     const struct stack_reader *reader, size_t base_index)
{
	if (base_index + 1 >= stack_reader_call_count(reader) ||
	    php->layout->fiber_status == LAYOUT_ABSENT)
		return 0;
	const remote_addr fiber = stack_reader_call(reader, base_index + 1).frame->object;
	remote_addr words[WORDS_AFTER_STATUS];
	if (!space_read(php->space, fiber + php->layout->fiber_status + sizeof(remote_addr), words,
	                sizeof(words)))
		return 0;
	for (size_t i = 0; i < WORDS_AFTER_STATUS; i++)
		if (words[i])
			return space_read_pointer(php->space, words[i]);
	return 0;
}
