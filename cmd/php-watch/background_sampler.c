#include "cmd/php-watch/background_sampler.h"

#include <stdatomic.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/sample_source.h"

struct target_change {
	struct target *joining; // or NULL
	pid_t leaving;
};

struct background_sampler {
	struct sampler_options options;
	struct sample_sink sink;
	size_t count;
	pthread_t thread;
	atomic_bool is_wanted;

	pthread_mutex_t lock; // guards the rest
	struct target_change *changes;
	size_t change_count;
	size_t change_capacity;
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
	sampler->options = (struct sampler_options){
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
	free(sampler->changes);
	free(sampler);
}

static void apply_changes(struct background_sampler *sampler, struct sample_source *source)
{
	pthread_mutex_lock(&sampler->lock);
	for (size_t i = 0; i < sampler->change_count; i++) {
		if (sampler->changes[i].joining)
			sample_source_add(source, sampler->changes[i].joining);
		else
			sample_source_remove(source, sampler->changes[i].leaving);
	}
	sampler->change_count = 0;
	pthread_mutex_unlock(&sampler->lock);
}

static void warn_of_loss(void *context, const struct target *target, struct target_loss loss)
{
	(void)context;
	if (loss.failure)
		message_warn("pid %d: it is traced no longer: %s", target->pid,
		             loss.failure->message);
}

static void *run(void *argument)
{
	struct background_sampler *sampler = argument;
	struct sampler_counts counts = {0};
	struct error err = {0};
	struct sample_source *source =
		sample_source_open(&sampler->options, &sampler->sink, &counts,
	                           (struct source_owner){.lose = warn_of_loss}, &err);
	if (source)
		sample_source_start(source);
	while (source && sampler->is_wanted && sample_source_wait(source)) {
		apply_changes(sampler, source);
		sample_source_push(source, monotonic_ns());
	}
	if (!source || !sample_source_close(source, &err))
		message_warn("cannot trace: %s", err.message);
	return NULL;
}

static void add_change(struct background_sampler *sampler, struct target_change change)
{
	pthread_mutex_lock(&sampler->lock);
	RESERVE(sampler->changes, sampler->change_capacity, sampler->change_count + 1);
	sampler->changes[sampler->change_count++] = change;
	pthread_mutex_unlock(&sampler->lock);
}

// While there is no thread.
static void drop_changes(struct background_sampler *sampler)
{
	for (size_t i = 0; i < sampler->change_count; i++)
		if (sampler->changes[i].joining)
			target_free(sampler->changes[i].joining);
	sampler->change_count = 0;
}

bool background_sampler_add(struct background_sampler *sampler, const struct target *target,
                            struct error *err)
{
	struct target *clone = target_clone(target, err);
	if (!clone)
		return false;
	add_change(sampler, (struct target_change){.joining = clone});
	sampler->is_wanted = true;
	if (sampler->count == 0 && !thread_start(&sampler->thread, run, sampler, err)) {
		drop_changes(sampler);
		return false;
	}
	sampler->count++;
	return true;
}

void background_sampler_remove(struct background_sampler *sampler, pid_t tid)
{
	add_change(sampler, (struct target_change){.leaving = tid});
	if (--sampler->count > 0)
		return;
	sampler->is_wanted = false;
	pthread_join(sampler->thread, NULL);
	drop_changes(sampler);
}
