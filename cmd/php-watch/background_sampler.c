#include "cmd/php-watch/background_sampler.h"

#include <stdatomic.h>

#include "libcommon/base/message.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/tick_loop.h"

struct target_change {
	struct target *joining; // or NULL
	pid_t leaving;
};

struct background_sampler {
	struct sampler_options sampler;
	struct sample_sink sink;
	size_t count;
	pthread_t thread;
	atomic_bool is_wanted;
	struct discovery_listener pool;

	pthread_mutex_t lock; // guards the rest
	struct target_change *orders;
	size_t order_count;
	size_t order_capacity;
};

static void warn_of_cpuset(const char *message)
{
	(void)message; // it names an option of php-stackwalk's
	message_warn("a process is on a CPU that this one may not use, so it is traced as it runs. "
	             "Stacks are checked, but self time can be far off; widen our cpuset");
}

static void warn_of_gap(const char *message)
{
	message_warn("%s", message);
}

struct background_sampler *background_sampler_new(const struct options *opts,
                                                  struct sample_sink sink)
{
	static const struct extras_plan with_uri = {
		.with_request = true, .request.parts[REQUEST_URI] = true, .trace_every = 1};
	struct background_sampler *sampler = xcalloc(1, sizeof(*sampler));
	sampler->sampler = (struct sampler_options){
		.period_ns = opts->trace_period_ns,
		.style = {.max_depth = UINT32_MAX, .shows_collector = true},
		.extras = &with_uri,
		.with_pid = true,
		.with_time = true,
		.warn = warn_of_cpuset,
		.warn_of_gap = warn_of_gap,
	};
	sampler->sink = sink;
	pthread_mutex_init(&sampler->lock, NULL);
	return sampler;
}

void background_sampler_free(struct background_sampler *sampler)
{
	pthread_mutex_destroy(&sampler->lock);
	free(sampler->orders);
	free(sampler);
}

static void begin(void *context, const struct discovery_listener *listener)
{
	((struct background_sampler *)context)->pool = *listener;
}

static void take_orders(void *context, int64_t now_ns)
{
	(void)now_ns;
	struct background_sampler *sampler = context;
	pthread_mutex_lock(&sampler->lock);
	for (size_t i = 0; i < sampler->order_count; i++) {
		const struct target_change *order = &sampler->orders[i];
		if (order->joining)
			sampler->pool.join(sampler->pool.context, order->joining);
		else
			sampler->pool.leave(sampler->pool.context, order->leaving);
	}
	sampler->order_count = 0;
	pthread_mutex_unlock(&sampler->lock);
}

static bool is_wanted(void *context, int64_t now_ns)
{
	(void)now_ns;
	return ((struct background_sampler *)context)->is_wanted;
}

static void release(void *context, const struct target *target, const struct error *failure)
{
	(void)context;
	if (failure)
		message_warn("pid %d: it is traced no longer: %s", target->pid, failure->message);
}

static void *run(void *argument)
{
	struct background_sampler *sampler = argument;
	const struct pool_source source = {begin, take_orders, is_wanted, release, sampler};
	struct sampler_counts counts = {0};
	struct error err = {0};
	if (!pool_run_from(&source, &sampler->sampler, &sampler->sink, &counts, &err))
		message_warn("cannot trace: %s", err.message);
	return NULL;
}

static void add_order(struct background_sampler *sampler, struct target_change order)
{
	pthread_mutex_lock(&sampler->lock);
	RESERVE(sampler->orders, sampler->order_capacity, sampler->order_count + 1);
	sampler->orders[sampler->order_count++] = order;
	pthread_mutex_unlock(&sampler->lock);
}

// While there is no thread.
static void drop_orders(struct background_sampler *sampler)
{
	for (size_t i = 0; i < sampler->order_count; i++)
		if (sampler->orders[i].joining)
			target_free(sampler->orders[i].joining);
	sampler->order_count = 0;
}

bool background_sampler_add(struct background_sampler *sampler, const struct target *target,
                            struct error *err)
{
	struct target *clone = target_clone(target, err);
	if (!clone)
		return false;
	add_order(sampler, (struct target_change){.joining = clone});
	sampler->is_wanted = true;
	if (sampler->count == 0 && !thread_start(&sampler->thread, run, sampler, err)) {
		drop_orders(sampler);
		return false;
	}
	sampler->count++;
	return true;
}

void background_sampler_remove(struct background_sampler *sampler, pid_t tid)
{
	add_order(sampler, (struct target_change){.leaving = tid});
	if (--sampler->count > 0)
		return;
	sampler->is_wanted = false;
	pthread_join(sampler->thread, NULL);
	drop_orders(sampler);
}
