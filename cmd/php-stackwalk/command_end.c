#include "cmd/php-stackwalk/command_end.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/process/launch.h"

static void *note_end(void *argument)
{
	struct command_end *end = argument;
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){end->pid_fd, POLLIN, 0}, 1, -1));
	end->ended_ns = monotonic_ns();
	return NULL;
}

void command_end_expect(struct command_end *end, pid_t pid, int64_t launched_ns)
{
	*end = (struct command_end){pid, launched_ns, .record.kind = RECORD_EXIT,
	                            .pid_fd = (int)syscall(SYS_pidfd_open, pid, 0)};
	if (end->pid_fd < 0 || thread_start(&end->thread, note_end, end, &(struct error){0}))
		return;
	close(end->pid_fd);
	end->pid_fd = -1;
}

static uint64_t timeval_us(struct timeval time)
{
	return (uint64_t)(time.tv_sec * US_PER_SECOND + time.tv_usec);
}

int command_end_wait(struct command_end *end)
{
	struct rusage usage = {0};
	const int status = launch_wait_for_usage(end->pid, &usage);
	if (end->pid_fd >= 0) {
		pthread_join(end->thread, NULL);
		close(end->pid_fd);
	} else {
		end->ended_ns = monotonic_ns();
	}
	struct record *record = &end->record;
	record_set(record, RECORD_DURATION_US,
	           (uint64_t)((end->ended_ns - end->launched_ns) / NS_PER_US));
	record_set(record, RECORD_CPU_US, timeval_us(usage.ru_utime) + timeval_us(usage.ru_stime));
	record_set(record, RECORD_PEAK_BYTES, (uint64_t)usage.ru_maxrss * 1024);
	if (WIFSIGNALED(status))
		record_set(record, RECORD_SIGNAL, (uint64_t)WTERMSIG(status));
	else
		record_set(record, RECORD_STATUS, (uint64_t)WEXITSTATUS(status));
	return launch_status(status);
}

struct sample command_end_record(const struct command_end *end)
{
	struct sample sample = sample_of_record(&end->record);
	sample.has_pid = sample.has_time = true;
	sample.pid = (uint64_t)end->pid;
	// Taking the probes of --exact out may have lasted long after the command.
	sample.time_us = (clock_ns(CLOCK_REALTIME) - (monotonic_ns() - end->ended_ns)) / NS_PER_US;
	return sample;
}
