// bare-interrupt PID HZ: the least that sampling in the kernel can take from a process. A timer
// interrupts it HZ times in each second that it runs, and does nothing. Prints a line once it is
// set, and runs until it is ended.

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcommon/base/clock.h"

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: bare-interrupt PID HZ\n", stderr);
		return 2;
	}
	const struct perf_event_attr timer = {
		.size = sizeof(timer),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (uint64_t)(NS_PER_SECOND / strtol(argv[2], NULL, 10)),
	};
	if (syscall(SYS_perf_event_open, &timer, strtol(argv[1], NULL, 10), -1, -1, 0) < 0) {
		perror("bare-interrupt");
		return 1;
	}
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
