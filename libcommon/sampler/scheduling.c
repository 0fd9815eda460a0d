#include "libcommon/sampler/scheduling.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	SHORTEST_SLICE_NS = 100000,
	FLAG_RESET_ON_FORK = 1,
};

// The kernel's struct sched_attr, which older C libraries lack and newer ones define.
struct scheduling_attributes {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns;
	uint64_t deadline_ns;
	uint64_t period_ns;
};

static bool set_attributes(struct scheduling_attributes attributes)
{
	attributes.size = sizeof(attributes);
	attributes.flags = FLAG_RESET_ON_FORK;
	return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0;
}

void scheduling_make_prompt(void)
{
	// By default a timer may be put off by 50 µs, to fire along with whatever else happens.
	prctl(PR_SET_TIMERSLACK, 1UL);

	if (!set_attributes((struct scheduling_attributes){.policy = SCHED_FIFO, .priority = 1}))
		set_attributes((struct scheduling_attributes){
			.policy = SCHED_OTHER,
			.nice = getpriority(PRIO_PROCESS, 0),
			.runtime_ns = SHORTEST_SLICE_NS,
		});
}

enum promptness scheduling_promptness(void)
{
	struct scheduling_attributes attributes = {0};
	syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0);
	if (attributes.policy == SCHED_FIFO)
		return PROMPTNESS_REAL_TIME;
	return attributes.runtime_ns == SHORTEST_SLICE_NS ? PROMPTNESS_SHORT_SLICE
	                                                  : PROMPTNESS_NONE;
}

void scheduling_relax(const cpu_set_t *allowed)
{
	set_attributes((struct scheduling_attributes){
		.policy = SCHED_OTHER,
		.nice = getpriority(PRIO_PROCESS, 0),
	});
	sched_setaffinity(0, sizeof(*allowed), allowed);
}

cpu_set_t scheduling_allowed(void)
{
	cpu_set_t allowed;
	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	return allowed;
}

bool scheduling_pin(pthread_t thread, int cpu)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	return pthread_setaffinity_np(thread, sizeof(only), &only) == 0;
}

bool scheduling_move_to(int cpu)
{
	return scheduling_pin(pthread_self(), cpu);
}

void scheduling_avoid(const cpu_set_t *allowed, int cpu)
{
	cpu_set_t others = *allowed;
	CPU_CLR((size_t)cpu, &others);
	if (CPU_COUNT(&others) > 0)
		sched_setaffinity(0, sizeof(others), &others);
}

uint64_t scheduling_switches(void)
{
	struct rusage usage = {0};
	getrusage(RUSAGE_THREAD, &usage);
	return (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
}
