#include "cmd/php-watch/tracer.h"

#include <stdatomic.h>

#include "libcommon/base/message.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/pool.h"

struct order {
	struct target *joining; // or NULL
	pid_t leaving;
};

struct tracer {
	struct sampler_options sampler;
	struct sample_sink sink;
	size_t count;
	pthread_t thread;
	atomic_bool is_wanted;
	struct scout_listener pool;

	pthread_mutex_t lock; // guards the rest
	struct order *orders;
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

struct tracer *tracer_new(const struct options *opts, struct sample_sink sink)
{
	static const struct extras_plan with_uri = {
		.with_request = true, .request.parts[REQUEST_URI] = true, .trace_every = 1};
	struct tracer *tracer = xcalloc(1, sizeof(*tracer));
	tracer->sampler = (struct sampler_options){
		.period_ns = opts->trace_period_ns,
		.style = {.max_depth = UINT32_MAX, .shows_collector = true},
		.extras = &with_uri,
		.with_pid = true,
		.with_time = true,
		.warn = warn_of_cpuset,
		.warn_of_gap = warn_of_gap,
	};
	tracer->sink = sink;
	pthread_mutex_init(&tracer->lock, NULL);
	return tracer;
}

void tracer_free(struct tracer *tracer)
{
	pthread_mutex_destroy(&tracer->lock);
	free(tracer->orders);
	free(tracer);
}

static void begin(void *context, const struct scout_listener *listener)
{
	((struct tracer *)context)->pool = *listener;
}

static void take_orders(void *context, int64_t now_ns)
{
	(void)now_ns;
	struct tracer *tracer = context;
	pthread_mutex_lock(&tracer->lock);
	for (size_t i = 0; i < tracer->order_count; i++) {
		const struct order *order = &tracer->orders[i];
		if (order->joining)
			tracer->pool.join(tracer->pool.context, order->joining);
		else
			tracer->pool.leave(tracer->pool.context, order->leaving);
	}
	tracer->order_count = 0;
	pthread_mutex_unlock(&tracer->lock);
}

static bool is_wanted(void *context, int64_t now_ns)
{
	(void)now_ns;
	return ((struct tracer *)context)->is_wanted;
}

static void release(void *context, const struct target *target, const struct error *failure)
{
	(void)context;
	if (failure)
		message_warn("pid %d: it is traced no longer: %s", target->pid, failure->message);
}

static void *run(void *argument)
{
	struct tracer *tracer = argument;
	const struct pool_source source = {begin, take_orders, is_wanted, release, tracer};
	struct sampler_counts counts = {0};
	struct error err = {0};
	if (!pool_run_from(&source, &tracer->sampler, &tracer->sink, &counts, &err))
		message_warn("cannot trace: %s", err.message);
	return NULL;
}

static void add_order(struct tracer *tracer, struct order order)
{
	pthread_mutex_lock(&tracer->lock);
	RESERVE(tracer->orders, tracer->order_capacity, tracer->order_count + 1);
	tracer->orders[tracer->order_count++] = order;
	pthread_mutex_unlock(&tracer->lock);
}

// While there is no thread.
static void drop_orders(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->order_count; i++)
		if (tracer->orders[i].joining)
			target_free(tracer->orders[i].joining);
	tracer->order_count = 0;
}

bool tracer_add(struct tracer *tracer, const struct target *target, struct error *err)
{
	struct target *clone = target_clone(target, err);
	if (!clone)
		return false;
	add_order(tracer, (struct order){.joining = clone});
	tracer->is_wanted = true;
	if (tracer->count == 0 && !thread_start(&tracer->thread, run, tracer, err)) {
		drop_orders(tracer);
		return false;
	}
	tracer->count++;
	return true;
}

void tracer_remove(struct tracer *tracer, pid_t tid)
{
	add_order(tracer, (struct order){.leaving = tid});
	if (--tracer->count > 0)
		return;
	tracer->is_wanted = false;
	pthread_join(tracer->thread, NULL);
	drop_orders(tracer);
}
