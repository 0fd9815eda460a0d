// pool-floor HZ HEX_ADDRESS PID...: the least that watching a pool can cost. It wakes on a timer
// and reads 8 bytes of each process, until it is ended.

#include <stdlib.h>
#include <sys/uio.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"

int main(int argc, char **argv)
{
	if (argc < 4)
		return EXIT_FAILURE;
	const int64_t period_ns = NS_PER_SECOND / strtol(argv[1], NULL, 10);
	uint64_t word;
	const struct iovec local = {&word, sizeof(word)};
	const struct iovec remote = {(void *)strtoull(argv[2], NULL, 16), sizeof(word)};
	const size_t count = (size_t)argc - 3;
	AUTO(free) pid_t *pids = xcalloc(count, sizeof(*pids));
	for (size_t i = 0; i < count; i++)
		pids[i] = (pid_t)strtol(argv[3 + i], NULL, 10);

	for (int64_t due_ns = monotonic_ns();; due_ns += period_ns) {
		sleep_until(due_ns);
		for (size_t i = 0; i < count; i++)
			if (process_vm_readv(pids[i], &local, 1, &remote, 1, 0) < 0)
				return EXIT_FAILURE;
	}
}
