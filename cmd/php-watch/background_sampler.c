#include "cmd/php-watch/background_sampler.h"

#include <stdatomic.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/sample_source.h"

#define FLUSH_LASTS_NS (10 * NS_PER_MS)

struct target_change {
	struct target *joining; // or NULL
	pid_t leaving;
};

struct background_sampler {
	struct sampler_options options;
	struct extras_plan extras;
	struct sample_sink sink;
	size_t count;
	pthread_t thread;
	atomic_bool is_wanted;
	atomic_bool wants_flush;

	pthread_mutex_t lock;  // guards the rest
	struct buffer changes; // of struct target_change
	int64_t flushed_ns;    // when the last flush ended; INT64_MAX once no other can come
	pthread_cond_t has_flushed;
};

static void warn(const char *message)
{
	message_warn("%s", message);
}

struct background_sampler *background_sampler_new(const struct options *opts,
                                                  struct sample_sink sink)
{
	struct background_sampler *sampler = xcalloc(1, sizeof(*sampler));
	sampler->extras = (struct extras_plan){.rules = opts->rules,
	                                       .with_request = true,
	                                       .request.parts[REQUEST_URI] = true,
	                                       .trace_every = 1};
	sampler->options = (struct sampler_options){
		.starts_later = true,
		.period_ns = opts->trace_period_ns,
		.style = {.max_depth = UINT32_MAX, .shows_collector = true},
		.extras = &sampler->extras,
		.with_pid = true,
		.with_time = true,
		.with_state = true,
		.with_requests = true,
		.with_records = true,
		.warn = warn,
		.barred_warning =
			"a process is on a CPU that this one may not use, so it is traced as it runs. "
			"Stacks are checked, but self time can be far off; widen our cpuset",
	};
	sampler->sink = sink;
	pthread_mutex_init(&sampler->lock, NULL);
	pthread_cond_init(&sampler->has_flushed, NULL);
	if (opts->before_ns || options_use(opts, ACTION_TRACE))
		sample_source_prepare(&sampler->options, &(struct error){0});
	return sampler;
}

void background_sampler_free(struct background_sampler *sampler)
{
	sample_source_unprepare(&sampler->options);
	pthread_cond_destroy(&sampler->has_flushed);
	pthread_mutex_destroy(&sampler->lock);
	buffer_free(&sampler->changes);
	free(sampler);
}

// Without a source, those that would join are dropped.
static void apply_changes(struct background_sampler *sampler, struct sample_source *source)
{
	pthread_mutex_lock(&sampler->lock);
	const struct target_change *changes = (const void *)sampler->changes.data;
	for (size_t i = 0; i < sampler->changes.len / sizeof(*changes); i++) {
		if (source && changes[i].joining)
			sample_source_add(source, changes[i].joining);
		else if (source)
			sample_source_remove(source, changes[i].leaving);
		else if (changes[i].joining)
			target_free(changes[i].joining);
	}
	sampler->changes.len = 0;
	pthread_mutex_unlock(&sampler->lock);
}

static void warn_of_loss(void *context, const struct target *target, struct target_loss loss)
{
	(void)context;
	if (loss.failure)
		message_warn("pid %d: it is traced no longer: %s", target->pid,
		             loss.failure->message);
}

static void end_flush(struct background_sampler *sampler, int64_t now_ns)
{
	pthread_mutex_lock(&sampler->lock);
	sampler->flushed_ns = now_ns;
	pthread_cond_signal(&sampler->has_flushed);
	pthread_mutex_unlock(&sampler->lock);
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
		const bool wants_flush = atomic_exchange(&sampler->wants_flush, false);
		apply_changes(sampler, source);
		sample_source_push(source, monotonic_ns());
		if (wants_flush) {
			sample_source_flush(source);
			end_flush(sampler, monotonic_ns());
		}
	}
	if (!source || !sample_source_close(source, &err))
		message_warn("cannot trace: %s", err.message);
	end_flush(sampler, INT64_MAX);
	return NULL;
}

static void add_change(struct background_sampler *sampler, struct target_change change)
{
	pthread_mutex_lock(&sampler->lock);
	buffer_add(&sampler->changes, &change, sizeof(change));
	pthread_mutex_unlock(&sampler->lock);
}

bool background_sampler_add(struct background_sampler *sampler, const struct target *target,
                            struct error *err)
{
	struct target *clone = target_clone(target, err);
	if (!clone)
		return false;
	add_change(sampler, (struct target_change){.joining = clone});
	sampler->is_wanted = true;
	if (sampler->count == 0)
		sampler->flushed_ns = 0;
	if (sampler->count == 0 && !thread_start(&sampler->thread, run, sampler, err)) {
		apply_changes(sampler, NULL);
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
	apply_changes(sampler, NULL);
}

void background_sampler_flush(struct background_sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	// One serves all the traces that end in a poll.
	const int64_t fresh_ns = monotonic_ns() - FLUSH_LASTS_NS;
	while (sampler->count > 0 && sampler->flushed_ns < fresh_ns) {
		sampler->wants_flush = true;
		pthread_cond_wait(&sampler->has_flushed, &sampler->lock);
	}
	pthread_mutex_unlock(&sampler->lock);
}
