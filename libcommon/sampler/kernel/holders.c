#include "libcommon/sampler/kernel/holders.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/scheduling.h"

struct holder {
	struct holders *all;
	struct perf_buffer *requests;
	pthread_t thread;
	int cpu;
};

struct holders {
	hold_fn *hold;
	void *context;
	int stop_fd;
	sem_t is_ready;
	atomic_bool are_prompt;
	struct holder *items;
	size_t count;
};

static enum bpf_perf_event_ret on_request(void *context, int cpu, struct perf_event_header *event)
{
	(void)cpu;
	const struct holders *holders = context;
	struct hold_request request;
	if (event->type == PERF_RECORD_SAMPLE) {
		// It follows its size, and so is not aligned.
		memcpy(&request, (const char *)(event + 1) + sizeof(uint32_t), sizeof(request));
		holders->hold(holders->context, &request);
	}
	return LIBBPF_PERF_EVENT_CONT;
}

static void *serve(void *argument)
{
	const struct holder *holder = argument;
	scheduling_make_prompt();
	scheduling_move_to(holder->cpu);
	if (scheduling_promptness() == PROMPTNESS_REAL_TIME)
		holder->all->are_prompt = true;
	sem_post(&holder->all->is_ready);
	struct pollfd awaited[] = {{holder->all->stop_fd, POLLIN, 0},
	                           {perf_buffer__buffer_fd(holder->requests, 0), POLLIN, 0}};
	while (!awaited[0].revents)
		if (poll(awaited, ARRAY_LENGTH(awaited), -1) > 0)
			perf_buffer__consume(holder->requests);
	return NULL;
}

static void add_holder(struct holders *holders, int map_fd, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
		.wakeup_events = 1,
	};
	const struct perf_buffer_raw_opts place = {
		.sz = sizeof(place), .cpu_cnt = 1, .cpus = &cpu, .map_keys = &cpu};
	struct holder *holder = &holders->items[holders->count];
	*holder = (struct holder){holders, .cpu = cpu,
	                          .requests = perf_buffer__new_raw(map_fd, 1, &attributes,
	                                                           on_request, holders, &place)};
	if (!holder->requests ||
	    !thread_start(&holder->thread, serve, holder, &(struct error){0})) {
		perf_buffer__free(holder->requests);
		return;
	}
	holders->count++;
}

// Those of our cpuset, whatever affinity we were given. None if we may not choose.
static cpu_set_t usable_cpus(void)
{
	const cpu_set_t given = scheduling_allowed();
	cpu_set_t usable;
	memset(&usable, 0xff, sizeof(usable));
	if (sched_setaffinity(0, sizeof(usable), &usable) != 0)
		return (cpu_set_t){0};
	usable = scheduling_allowed();
	sched_setaffinity(0, sizeof(given), &given);
	return usable;
}

struct holders *holders_start(const struct sampling_programs *programs, hold_fn *hold,
                              void *context)
{
	const cpu_set_t usable = usable_cpus();
	struct holders *holders = xcalloc(1, sizeof(*holders));
	*holders = (struct holders){
		hold, context, eventfd(0, EFD_CLOEXEC),
		.items = xcalloc((size_t)CPU_COUNT(&usable), sizeof(struct holder))};
	sem_init(&holders->is_ready, 0, 0);
	for (int cpu = 0; cpu < CPU_SETSIZE && holders->stop_fd >= 0; cpu++)
		if (CPU_ISSET((size_t)cpu, &usable))
			add_holder(holders, sampling_programs_hold_map(programs), cpu);
	for (size_t i = 0; i < holders->count; i++)
		TEMP_FAILURE_RETRY(sem_wait(&holders->is_ready));
	return holders;
}

bool holders_are_prompt(const struct holders *holders)
{
	return holders->are_prompt;
}

void holders_stop(struct holders *holders)
{
	eventfd_write(holders->stop_fd, 1);
	for (size_t i = 0; i < holders->count; i++) {
		pthread_join(holders->items[i].thread, NULL);
		perf_buffer__free(holders->items[i].requests);
	}
	if (holders->stop_fd >= 0)
		close(holders->stop_fd);
	free(holders->items);
	free(holders);
}
