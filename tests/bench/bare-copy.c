// bare-copy PID: the floor for a dump's pause. Reads "ADDRESS SIZE" lines, copies those ranges of
// the process on one thread into memory that is already touched, and prints the seconds taken.

#include <stdio.h>
#include <sys/mman.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/space/live.h"

enum {
	MAX_SPANS = 4096,
};

int main(int argc, char **argv)
{
	static struct span spans[MAX_SPANS];
	size_t count = 0, size = 0;
	for (char line[64], *rest; count < MAX_SPANS && fgets(line, sizeof(line), stdin); count++) {
		spans[count].addr = strtoull(line, &rest, 0);
		spans[count].len = strtoull(rest, NULL, 0);
		size += spans[count].len;
	}
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 2 || bytes == MAP_FAILED)
		return EXIT_FAILURE;
	madvise(bytes, size, MADV_HUGEPAGE);
	memset(bytes, 1, size);
	for (size_t i = 0; i < count; bytes += spans[i++].len)
		spans[i].into = bytes;

	AUTO(space_close) struct space *space = live_space_open((pid_t)strtol(argv[1], NULL, 10));
	const int64_t began = monotonic_ns();
	space_read_spans(space, spans, count);
	printf("%.6f\n", (double)(monotonic_ns() - began) / NS_PER_SECOND);
	for (size_t i = 0; i < count; i++)
		if (spans[i].got != spans[i].len)
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
