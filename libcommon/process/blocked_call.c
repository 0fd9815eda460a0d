#include "libcommon/process/blocked_call.h"

#include "libcommon/base/scan.h"
#include "libcommon/base/small_file.h"

// The file has "running"; or a number, the arguments unless that is -1, and the two registers.
bool blocked_call_read(const struct process *thread, struct blocked_call *call)
{
	char text[256];
	small_file_read(thread->dir_fd, "syscall", text, sizeof(text));
	*call = (struct blocked_call){.number = strtoll(text, NULL, 10),
	                              .is_running = text[0] == 'r'};
	size_t count = 0;
	for (char *at = text; (at = strchr(at, ' ')); at++) {
		call->stack_pointer = call->program_counter;
		call->program_counter = strtoull(at, NULL, 16);
		if (count < ARRAY_LENGTH(call->arguments))
			call->arguments[count++] = call->program_counter;
	}
	return scan_is_digit(text[0]);
}
