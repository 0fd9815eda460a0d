// function-edges FILE: prints a line for each function: its start, its entry, and its exits.

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "libcommon/native/function_edges.h"

int main(int argc, char **argv)
{
	const int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0 || !cfi_load_library(&(struct error){0}))
		return EXIT_FAILURE;
	struct code_file file = code_file_open(fd);
	struct code_addrs exits = {0};
	for (uint64_t start = 0;
	     (start = function_index_next_start(&file.index, start)) != UINT64_MAX;) {
		printf("%" PRIx64 " %" PRIx64, start, function_find_entry(&file, start));
		exits.count = 0;
		function_find_exits(&file, start, &exits);
		for (size_t i = 0; i < exits.count; i++)
			printf(" %" PRIx64, exits.items[i]);
		putchar('\n');
	}
	free(exits.items);
	code_file_close(&file);
	return EXIT_SUCCESS;
}
