#include "libcommon/sampler/sample_source.h"

#include <inttypes.h>

#include "libcommon/base/clock.h"
#include "libcommon/sampler/kernel/kernel_source.h"
#include "libcommon/sampler/source_output.h"
#include "libcommon/sampler/tick_loop.h"
#include "optional.h"

#define LATE_NS (250 * NS_PER_US)

enum {
	MAX_FRAME_TABLE_BYTES = 1024 * 1024,
	FRAME_BYTES_PER_TARGET = 32 * 1024,
	// So many lost samples of one target are worth a warning, if they are also this share.
	MANY_LOSSES = 50,
	MANY_LOSSES_PERCENT = 20,
};

uint64_t source_room(const struct sample_source *source)
{
	const uint64_t limit = source->options->sample_limit;
	const uint64_t kept =
		source->sink->kept_count ? *source->sink->kept_count : source->counts->taken;
	return limit > 0 ? limit - MIN(limit, kept + source->counted_idle) : UINT64_MAX;
}

void source_record(struct sample_source *source, struct target *target, enum read_result result,
                   const struct stack_read *read, const struct read_occasion *occasion)
{
	struct sampler_counts *counts = source->counts;
	if (source_has_enough(source))
		return;
	if (result != READ_TAKEN) {
		counts->idle += result == READ_IDLE;
		if (result == READ_IDLE)
			source_note_idle(source, target);
		if (result == READ_LOST)
			__atomic_fetch_add(&counts->lost, 1, __ATOMIC_RELAXED);
		source->counted_idle += result == READ_IDLE && source->options->idle_ticks_count &&
		                        !source->options->by_cpu_time &&
		                        occasion->woke_ns >= target->grown_ns;
		return;
	}

	if (read->is_barred && counts->barred++ == 0)
		source->options->warn(source->options->barred_warning);
	counts->taken++;
	counts->unguarded += !read->is_guarded;
	counts->trimmed += read->is_trimmed;
	counts->partial += read->is_partial;
	counts->late += occasion->woke_ns - occasion->due_ns > LATE_NS;
	source_output_send(source, target, read, occasion);
}

bool source_is_hopeless(const struct target *target, struct target_counts counts, struct error *err)
{
	if (counts.lost < MANY_LOSSES || counts.taken > 0)
		return false;
	error_set(err,
	          "none of its stacks makes sense with the layout of PHP %u.%u. "
	          "It may be a debug or patched build",
	          target->php.layout->major, target->php.layout->minor);
	return true;
}

static void warn_of_gap(const struct sample_source *source, const struct target *target,
                        struct error *gap)
{
	error_prefix(gap, "pid %d", target->process->pid);
	source->options->warn(gap->message);
}

static void warn_of_losses(struct sample_source *source, const struct target *target,
                           struct target_counts counts)
{
	struct error gap = {0};
	if (!source_is_hopeless(target, counts, &gap))
		error_set(
			&gap,
			"%" PRIu64 " of its %" PRIu64
			" stacks so far made no sense, so the profile "
			"lacks what it was running then. Try -S, and suspect an extension that switches stacks",
			counts.lost, counts.lost + counts.taken);
	warn_of_gap(source, target, &gap);
	source->has_warned_of_losses = true;
}

void source_check_target(struct sample_source *source, const struct target_reader *reader,
                         enum read_result result, struct target_counts *counts)
{
	counts->taken += result == READ_TAKEN;
	counts->lost += result == READ_LOST;
	if (!source->has_warned_of_losses && counts->lost >= MANY_LOSSES &&
	    counts->lost * 100 >= (counts->lost + counts->taken) * MANY_LOSSES_PERCENT)
		warn_of_losses(source, reader->target, *counts);

	if (source->has_warned_of_memory || result != READ_TAKEN || !reader->extras ||
	    !extras_memory_failure(reader->extras))
		return;
	struct error gap = *extras_memory_failure(reader->extras);
	error_prefix(&gap, "its memory usage cannot be read");
	warn_of_gap(source, reader->target, &gap);
	source->has_warned_of_memory = true;
}

void source_lose_target(struct sample_source *source, const struct target *target,
                        struct target_end end)
{
	// A thread that is done with PHP has run no other program.
	const bool is_one_thread = target->php.is_thread_safe && !target->stands_for_all;
	const struct target_loss loss = {
		end.failure, end.result == READ_REPLACED && !is_one_thread && !end.has_company,
		end.has_company};
	// It is counted as refused instead, or once more among its threads.
	source->counts->processes -=
		target->is_lone ? end.has_company : end.failure && !end.gave_samples;
	source->counts->idle += target->is_lone && loss.is_replaced;
	source->owner.lose(source->owner.context, target, loss);
}

void source_bound_frames(struct sample_source *source, size_t pool_size)
{
	if (frame_table_bytes(&source->frames) <=
	    MAX_FRAME_TABLE_BYTES + pool_size * FRAME_BYTES_PER_TARGET)
		return;
	source_release(source, INT64_MAX);
	sample_queue_drain(source->queue);
	frame_table_reset(&source->frames);
}

#if HAVE_LIBBPF
#define KERNEL_SOURCE_TYPE (&kernel_source_type)
#else
#define KERNEL_SOURCE_TYPE NULL
#define kernel_source_load(options, err) error_set(err, "this build was made without libbpf")
#define kernel_source_unload(options) ((void)(options))
#endif

bool sample_source_prepare(struct sampler_options *options, struct error *err)
{
	struct error refusal = {0};
	if ((options->engine == ENGINE_AUTO || options->engine == ENGINE_BPF) &&
	    kernel_source_load(options, &refusal)) {
		options->engine = ENGINE_BPF;
		return true;
	}
	if (options->engine == ENGINE_BPF)
		return error_set(err, "--engine=bpf: %s", refusal.message);
	// The others cannot get a running target's registers.
	if (options->native.cache)
		options->engine = ENGINE_PAUSE;
	return true;
}

void sample_source_unprepare(struct sampler_options *options)
{
	if (options->programs)
		kernel_source_unload(options);
	options->programs = NULL;
}

struct sample_source *sample_source_open(const struct sampler_options *options,
                                         const struct sample_sink *sink,
                                         struct sampler_counts *counts, struct source_owner owner,
                                         struct error *err)
{
	struct sample_queue *queue = sample_queue_start(sink, err);
	if (!queue)
		return NULL;
	const struct source_type *type = options->programs ? KERNEL_SOURCE_TYPE : &tick_loop_type;
	struct sample_source *source = xcalloc(1, type->size);
	*source = (struct sample_source){type, options, sink, counts, owner, .queue = queue};
	// One sink may serve two sources, and must not take the frames of one for the other's.
	source->frames.generation = (uint64_t)monotonic_ns();
	source_output_open(source);
	if (!type->open || type->open(source, err))
		return source;
	sample_queue_finish(queue, &(struct error){0});
	free(source);
	return NULL;
}

void sample_source_add(struct sample_source *source, struct target *target)
{
	// A lone target is the same process, whatever programs it runs.
	source->counts->processes = target->is_lone ? 1 : source->counts->processes + 1;
	source->counts->has_threads |= target->php.is_thread_safe && !target->is_lone;
	source_output_add(source, target);
	source->type->add(source, target);
}

void sample_source_remove(struct sample_source *source, pid_t tid)
{
	source->type->remove(source, tid);
}

// The two clocks cannot be read at once, so only a change that is more than that error is taken.
static void set_unix_offset(struct sample_source *source)
{
	const int64_t before_ns = monotonic_ns(), unix_ns = clock_ns(CLOCK_REALTIME);
	const int64_t least_ns = unix_ns - monotonic_ns(), most_ns = unix_ns - before_ns;
	source->unix_offset_ns = MAX(least_ns, MIN(source->unix_offset_ns, most_ns));
}

void sample_source_start(struct sample_source *source)
{
	const int64_t now_ns = monotonic_ns();
	const int64_t duration_ns = source->options->duration_ns;
	source->start_ns = now_ns;
	source->end_ns = duration_ns ? now_ns + duration_ns : INT64_MAX;
	set_unix_offset(source);
	source->type->start(source, now_ns);
}

static bool is_over(const struct sample_source *source)
{
	const volatile sig_atomic_t *cancel = source->options->cancel;
	return (cancel && *cancel) || sample_queue_has_failed(source->queue) ||
	       source_has_enough(source);
}

bool sample_source_wait(struct sample_source *source)
{
	return !is_over(source) && source->type->wait(source) && !is_over(source);
}

void sample_source_push(struct sample_source *source, int64_t now_ns)
{
	if (source->options->with_time || source->options->with_requests)
		set_unix_offset(source);
	source->type->push(source, now_ns);
	source_output_tend(source, now_ns);
}

void sample_source_flush(struct sample_source *source)
{
	if (source->type->flush)
		source->type->flush(source);
	source_release(source, INT64_MAX);
	sample_queue_drain(source->queue);
}

bool sample_source_close(struct sample_source *source, struct error *err)
{
	source->type->stop(source);
	source_output_close(source);
	const bool is_delivered = sample_queue_finish(source->queue, err);
	frame_table_free(&source->frames);
	free(source);
	return is_delivered;
}
