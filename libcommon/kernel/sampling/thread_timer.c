#include "libcommon/kernel/sampling/thread_timer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"

int thread_timer_open_event(pid_t tid)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_SECOND,
		.disabled = true,
	};
	return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool thread_timer_open(struct thread_timer *timer, struct thread_table *table, pid_t tid,
                       struct error *err)
{
	*timer = (struct thread_timer){0};
	const bool *unused = memchr(table->is_row_used, false, table->max_threads);
	if (!unused)
		return error_set_code(
			err, ENOSPC,
			"--engine=bpf samples at most %u at once. Use --engine=preempt",
			table->max_threads);
	const int fd = thread_timer_open_event(tid);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, table->timer_program_fd) != 0) {
		error_from_errno(err, "cannot set a timer on it");
		if (fd >= 0)
			close(fd);
		return error_append(err, err->code == EMFILE ? ". Raise the hard limit (ulimit -Hn)"
		                                             : ". Try --engine=preempt");
	}

	const uint32_t index = (uint32_t)(unused - table->is_row_used);
	table->is_row_used[index] = true;
	table->rows[index] = (struct sampled_row){.serial = hash_bytes("", 0, ++table->serial)};
	*timer = (struct thread_timer){table, &table->rows[index], NULL, index, tid, fd};
	if (table->saved_registers)
		timer->saved_registers =
			memset(table->saved_registers[index], 0, sizeof(*table->saved_registers));
	return true;
}

void thread_timer_start(struct thread_timer *timer, int64_t period_ns, int64_t off_ns)
{
	thread_timer_set_period(timer, period_ns);
	timer->row->left_ns = timer->row->start_ns = (uint64_t)(monotonic_ns() - off_ns);
	bpf_map_update_elem(timer->table->rows_by_tid_fd, &timer->tid, &timer->index, BPF_ANY);
	ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void thread_timer_set_period(const struct thread_timer *timer, int64_t period_ns)
{
	ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void thread_timer_close(struct thread_timer *timer)
{
	struct thread_table *table = timer->table;
	if (!table)
		return;
	// The id of a thread that has ended may be another's by now.
	uint32_t index;
	if (bpf_map_lookup_elem(table->rows_by_tid_fd, &timer->tid, &index) == 0 &&
	    index == timer->index)
		bpf_map_delete_elem(table->rows_by_tid_fd, &timer->tid);
	close(timer->fd);
	table->is_row_used[timer->index] = false;
	*timer = (struct thread_timer){0};
}
