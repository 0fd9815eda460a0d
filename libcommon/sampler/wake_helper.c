#include "libcommon/sampler/wake_helper.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/scheduling.h"

struct wake_helper {
	pthread_t thread;
	int timer_fd;
	int cpu;
	atomic_bool is_leaving;
};

static void *wake_at_each_expiry(void *argument)
{
	struct wake_helper *helper = argument;
	// Of the two that wake, the scheduler must prefer the other. A nice value is a thread's
	// own.
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
	uint64_t expiries;
	while (!helper->is_leaving &&
	       TEMP_FAILURE_RETRY(read(helper->timer_fd, &expiries, sizeof(expiries))) > 0)
		continue;
	return NULL;
}

struct wake_helper *wake_helper_start(struct error *err)
{
	struct wake_helper *helper = xcalloc(1, sizeof(*helper));
	helper->cpu = -1;
	helper->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (helper->timer_fd < 0)
		error_from_errno(err, "cannot create a timer");
	else if (thread_start(&helper->thread, wake_at_each_expiry, helper, err))
		return helper;
	else
		close(helper->timer_fd);
	free(helper);
	return NULL;
}

static void set_timer(const struct wake_helper *helper, int64_t expiry_ns)
{
	const struct itimerspec once = {.it_value = timespec_from_ns(expiry_ns)};
	timerfd_settime(helper->timer_fd, TFD_TIMER_ABSTIME, &once, NULL);
}

void wake_helper_expect(struct wake_helper *helper, int64_t wake_ns)
{
	const int cpu = sched_getcpu();
	if (cpu != helper->cpu && cpu >= 0)
		scheduling_pin(helper->thread, cpu);
	helper->cpu = cpu;
	// One interrupt then serves both timers, this one first.
	set_timer(helper, wake_ns - 1);
}

void wake_helper_stop(struct wake_helper *helper)
{
	helper->is_leaving = true;
	set_timer(helper, monotonic_ns());
	pthread_join(helper->thread, NULL);
	close(helper->timer_fd);
	free(helper);
}
