// floor PID ADDRESS BYTES HZ COUNT: the least that any outside sampler must do. It wakes on a
// timer and reads BYTES of the target once, COUNT times, and does nothing with them.

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"

int main(int argc, char **argv)
{
	if (argc != 6) {
		fputs("usage: floor PID ADDRESS BYTES HZ COUNT\n", stderr);
		return 2;
	}
	const pid_t pid = (pid_t)strtol(argv[1], NULL, 0);
	const size_t len = strtoul(argv[3], NULL, 0);
	const int64_t period_ns = NS_PER_SECOND / strtol(argv[4], NULL, 0);
	AUTO(free) char *bytes = xcalloc(len, 1);
	const struct iovec local = {bytes, len}, remote = {(void *)strtoul(argv[2], NULL, 0), len};

	prctl(PR_SET_TIMERSLACK, 1UL);
	int64_t due_ns = monotonic_ns();
	for (long left = strtol(argv[5], NULL, 0); left > 0; left--) {
		// A late wake-up must not turn the next sleeps into cheap returns.
		due_ns = MAX(due_ns, monotonic_ns() - period_ns / 2) + period_ns;
		sleep_until(due_ns);
		if (process_vm_readv(pid, &local, 1, &remote, 1, 0) != (ssize_t)len) {
			perror("floor");
			return 1;
		}
	}
	return 0;
}
