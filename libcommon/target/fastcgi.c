#include "libcommon/target/fastcgi.h"

#include "libcommon/target/fastcgi_abi.h"

enum {
	MAX_NAME_LEN = 256,
};

// The pointer to the newest parameter is followed by one to the block whose last entry that is.
static remote_addr find_newest(struct space *space, remote_addr request)
{
	remote_addr words[LIST_CANDIDATES];
	struct span span = {request + LIST_EARLIEST, words, sizeof(words), 0};
	space_read_spans(space, &span, 1);
	for (size_t i = 1; i < span.got / sizeof(*words); i++) {
		const uint64_t offset = words[i - 1] - words[i] - BLOCK_HEADER_SIZE;
		const uint64_t index = offset / sizeof(struct fastcgi_parameter);
		uint32_t count;
		if (offset % sizeof(struct fastcgi_parameter) == 0 && index < PARAMETERS_IN_BLOCK &&
		    space_read(space, words[i], &count, sizeof(count)) && count == index + 1)
			return words[i - 1];
	}
	return 0;
}

bool fastcgi_find_parameter(const struct interpreter *php, struct str name, size_t max_len,
                            struct buffer *value)
{
	struct space *space = php->space;
	const remote_addr request =
		space_read_pointer(space, php->sapi_globals + php->layout->sg_server_context);
	if (!request || name.len > MAX_NAME_LEN)
		return false;

	remote_addr addr = find_newest(space, request);
	struct fastcgi_parameter parameter;
	for (int i = 0;
	     addr && i < MAX_PARAMETERS && space_read(space, addr, &parameter, sizeof(parameter));
	     i++, addr = parameter.older) {
		char found[MAX_NAME_LEN];
		if (parameter.name_len != name.len || !parameter.value ||
		    !space_read(space, parameter.name, found, name.len) ||
		    !str_equal((struct str){found, name.len}, name))
			continue;
		const size_t len = MIN(parameter.value_len, max_len);
		value->len = 0;
		if (!space_read(space, parameter.value, buffer_reserve(value, len), len))
			return false;
		value->len = len;
		return true;
	}
	return false;
}
