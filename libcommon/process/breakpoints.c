#include "libcommon/process/breakpoints.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/process/armed_threads.h"
#include "libcommon/process/startup_watch.h"

enum {
	STATUS_REGISTER = 6,
	CONTROL_REGISTER = 7,
	// In the control register, each slot has two bits that enable it, and four for its kind.
	FIRST_KIND_BIT = 16,
	KIND_BITS = 0xf,
};

static const struct {
	uint32_t perf_type;
	uint32_t length;
	uint64_t register_bits;
} kinds[] = {
#ifdef __x86_64__
	[BREAK_ON_RUN] = {HW_BREAKPOINT_X, sizeof(long), 0x0},
#else
	[BREAK_ON_RUN] = {HW_BREAKPOINT_X, HW_BREAKPOINT_LEN_4, 0x0},
#endif
	[BREAK_ON_WRITE] = {HW_BREAKPOINT_W, HW_BREAKPOINT_LEN_8, 0x9},
	[BREAK_ON_ACCESS] = {HW_BREAKPOINT_RW, HW_BREAKPOINT_LEN_1, 0x3},
};

#ifdef __x86_64__
#define REGISTERS_OFFSET offsetof(struct user, u_debugreg)
#else
#define REGISTERS_OFFSET 0
#endif

bool breakpoints_have_registers(void)
{
	return REGISTERS_OFFSET != 0;
}

static void *register_offset(uint32_t number)
{
	return (void *)(REGISTERS_OFFSET + number * sizeof(long));
}

static bool write_register(const struct breakpoints *points, uint32_t number, uint64_t value)
{
	return ptrace(PTRACE_POKEUSER, points->tid, register_offset(number), value) == 0;
}

static bool set_register(struct breakpoints *points, uint32_t slot, struct breakpoint point)
{
	if (!points->control_register && !armed_threads_add(points->tid))
		return false;
	points->control_register |= UINT64_C(1) << 2 * slot |
	                            kinds[point.kind].register_bits << (FIRST_KIND_BIT + 4 * slot);
	// The kernel checks an address against the slot's last length, and 0 suits every length.
	const uint64_t disabled = points->control_register & ~(UINT64_C(1) << 2 * slot);
	return write_register(points, slot, 0) &&
	       write_register(points, CONTROL_REGISTER, disabled) &&
	       write_register(points, slot, point.addr) &&
	       write_register(points, CONTROL_REGISTER, points->control_register);
}

static void clear_register(struct breakpoints *points, uint32_t slot)
{
	const uint64_t bits = UINT64_C(1) << 2 * slot | (uint64_t)KIND_BITS
	                                                        << (FIRST_KIND_BIT + 4 * slot);
	if (!(points->control_register & bits))
		return;
	points->control_register &= ~bits;
	write_register(points, CONTROL_REGISTER, points->control_register);
	if (!points->control_register)
		armed_threads_remove(points->tid);
}

void breakpoints_suspend(const struct breakpoints *points)
{
	if (points->uses_registers)
		write_register(points, CONTROL_REGISTER, 0);
}

void breakpoints_resume(const struct breakpoints *points)
{
	if (points->uses_registers)
		write_register(points, CONTROL_REGISTER, points->control_register);
}

static struct perf_event_attr describe(struct breakpoint point)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = kinds[point.kind].perf_type,
		.bp_addr = point.addr,
		.bp_len = kinds[point.kind].length,
		.sample_period = 1,
	};
}

static int open_event(struct perf_event_attr attr, pid_t tid)
{
	attr.size = sizeof(attr);
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = true;
	attr.wakeup_events = 1;
	return (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool explain_failure(struct error *err)
{
	error_from_errno(err, "cannot set a hardware breakpoint");
	if (err->code == EACCES || err->code == EPERM || err->code == ENOSYS)
		return error_append(err,
		                    ". Run with sudo, or in a container add --cap-add PERFMON");
	if (err->code == ENOSPC)
		return error_append(err, ". A debugger, or another of these programs, uses the "
		                         "processor's few. End that one");
	return false;
}

bool breakpoints_check_perf(struct error *err)
{
	static uint64_t unused;
	const int fd = open_event(
		describe((struct breakpoint){.kind = BREAK_ON_WRITE, .addr = (uintptr_t)&unused}),
		0);
	if (fd < 0)
		return explain_failure(err);
	close(fd);
	return true;
}

static size_t ring_size(void)
{
	return 2 * (size_t)getpagesize();
}

static bool signal_thread(int fd, pid_t tid, int signal)
{
	return fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
	       fcntl(fd, F_SETSIG, signal) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

// The records say nothing but that there was a hit. A ring that is read-only never fills.
static bool start_event(struct breakpoints *points, uint32_t slot, struct perf_event_attr attr,
                        int signal)
{
	const int fd = open_event(attr, points->tid);
	if (fd < 0)
		return false;
	void *ring = mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, fd, 0);
	if (ring != MAP_FAILED && (!signal || signal_thread(fd, points->tid, signal)) &&
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0) {
		points->events[slot] = (struct breakpoint_event){.fd = fd, .ring = ring};
		return true;
	}
	const int cause = errno;
	if (ring != MAP_FAILED)
		munmap(ring, ring_size());
	close(fd);
	errno = cause;
	return false;
}

bool breakpoints_set(struct breakpoints *points, uint32_t slot, struct breakpoint point,
                     struct error *err)
{
	breakpoints_clear(points, slot);
	return (points->uses_registers
	                ? set_register(points, slot, point)
	                : start_event(points, slot, describe(point), point.signal)) ||
	       explain_failure(err);
}

void breakpoints_set_timer(struct breakpoints *points, int64_t period_ns, int signal)
{
	const int64_t old_ns = points->timer_ns;
	points->timer_ns = period_ns;
	if (points->uses_registers || period_ns == old_ns)
		return;
	const struct breakpoint_event *timer = &points->events[BREAKPOINT_TIMER];
	if (!timer->ring) {
		start_event(points, BREAKPOINT_TIMER,
		            (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
		                                     .config = PERF_COUNT_SW_TASK_CLOCK,
		                                     .sample_period = (uint64_t)period_ns},
		            signal);
		return;
	}
	if (period_ns)
		ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
	if (!period_ns || !old_ns)
		ioctl(timer->fd, period_ns ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void note_hit(struct breakpoints *points, uint32_t slot)
{
	struct breakpoint_event *event = &points->events[slot];
	if (!event->ring)
		return;
	const uint64_t head = __atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE);
	if (head != event->seen_head)
		points->hits |= 1U << slot;
	event->seen_head = head;
}

void breakpoints_clear(struct breakpoints *points, uint32_t slot)
{
	struct breakpoint_event *event = &points->events[slot];
	if (slot == BREAKPOINT_TIMER)
		points->timer_ns = 0;
	else
		clear_register(points, slot);
	if (!event->ring)
		return;
	ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
	note_hit(points, slot);
	munmap(event->ring, ring_size());
	close(event->fd);
	event->ring = NULL;
}

void breakpoints_clear_all(struct breakpoints *points)
{
	for (uint32_t slot = 0; slot < BREAKPOINT_EVENTS; slot++)
		breakpoints_clear(points, slot);
}

static bool is_our_signal(struct breakpoints *points)
{
	siginfo_t signal = {0};
	ptrace(PTRACE_GETSIGINFO, points->tid, NULL, &signal);
	if (!points->uses_registers)
		return signal.si_signo == BREAKPOINT_TRACER_SIGNAL && signal.si_code == POLL_IN;
	if (signal.si_signo != SIGTRAP || signal.si_code != TRAP_HWBKPT)
		return false;
	const long status =
		ptrace(PTRACE_PEEKUSER, points->tid, register_offset(STATUS_REGISTER), NULL);
	points->hits |= (uint32_t)status & ((1U << BREAKPOINT_SLOTS) - 1);
	return true;
}

int breakpoints_claim_signal(struct breakpoints *points, int status)
{
	if (!tracee_pending_signal(status) || !is_our_signal(points))
		return status;
	// If we die, the kernel delivers the signal of a stop that has not been reaped.
	waitid(P_PID, (id_t)points->tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
	return W_STOPCODE(0);
}

uint32_t breakpoints_take_hits(struct breakpoints *points)
{
	for (uint32_t slot = 0; slot < BREAKPOINT_EVENTS; slot++)
		note_hit(points, slot);
	const uint32_t hits = points->hits;
	points->hits = 0;
	return hits;
}

size_t breakpoints_list_fds(const struct breakpoints *points, struct pollfd *fds)
{
	size_t count = 0;
	for (uint32_t slot = 0; slot < BREAKPOINT_EVENTS; slot++)
		if (points->events[slot].ring)
			fds[count++] = (struct pollfd){points->events[slot].fd, POLLIN, 0};
	return count;
}
