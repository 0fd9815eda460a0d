#include "libcommon/heap/capture/copy.h"

#include <pthread.h>
#include <sched.h>

#include "libcommon/base/alloc.h"

enum {
	// More would only contend for the memory bus, and take CPUs from the other workers.
	MAX_THREADS = 4,
	MAX_SPANS = COPY_BUFFER_STEP / RANGE_PAGE_SIZE,
};

struct job {
	struct space *space;
	const struct ranges *ranges;
	const struct copy_buffer *buffer;
	const atomic_bool *is_cancelled;
	uint64_t size;
	_Atomic uint64_t next_offset;
	_Atomic int spill_failure;
};

struct copier {
	struct job *job;
	pthread_t thread;
	// The offsets that a copier takes only grow, so it never looks back for its range.
	size_t range_index;
	uint64_t range_offset;
	char *bounce; // for what goes to the file
	struct ranges holes;
};

static size_t list_spans(struct copier *copier, uint64_t offset, size_t len, char *into,
                         struct span *spans)
{
	size_t count = 0;
	for (size_t done = 0; done < len;) {
		const struct range range = copier->job->ranges->items[copier->range_index];
		const uint64_t size = range.end - range.start;
		const uint64_t skipped = offset + done - copier->range_offset;
		if (skipped >= size) {
			copier->range_offset += size;
			copier->range_index++;
			continue;
		}
		struct span *span = &spans[count++];
		span->addr = range.start + skipped;
		span->into = into + done;
		span->len = MIN(size - skipped, len - done);
		done += span->len;
	}
	return count;
}

static void read_past_holes(struct copier *copier, struct span span)
{
	struct space *space = copier->job->space;
	while (span.got < span.len && !space->failure) {
		const size_t hole = span.got - span.got % RANGE_PAGE_SIZE;
		ranges_add(&copier->holes, span.addr + hole, RANGE_PAGE_SIZE);
		const size_t passed = hole + RANGE_PAGE_SIZE;
		span = (struct span){span.addr + passed, (char *)span.into + passed,
		                     span.len - passed, 0};
		space_read_spans(space, &span, 1);
	}
}

static void copy_step(struct copier *copier, uint64_t offset)
{
	struct job *job = copier->job;
	const size_t len = MIN(job->size - offset, COPY_BUFFER_STEP);
	const bool spills = offset >= job->buffer->bound;
	if (spills && !copier->bounce)
		copier->bounce = xcalloc(COPY_BUFFER_STEP, 1);

	struct span spans[MAX_SPANS];
	const size_t count = list_spans(
		copier, offset, len, spills ? copier->bounce : job->buffer->bytes + offset, spans);
	space_read_spans(job->space, spans, count);
	for (size_t i = 0; i < count; i++)
		read_past_holes(copier, spans[i]);

	const int failure =
		spills ? copy_buffer_spill(job->buffer, offset, copier->bounce, len) : 0;
	if (failure)
		job->spill_failure = failure;
}

static void *run_copier(void *argument)
{
	struct copier *copier = argument;
	struct job *job = copier->job;
	while (!job->spill_failure && !(job->is_cancelled && *job->is_cancelled)) {
		const uint64_t offset = atomic_fetch_add(&job->next_offset, COPY_BUFFER_STEP);
		if (offset >= job->size)
			break;
		copy_step(copier, offset);
	}
	return NULL;
}

// Left to itself, the kernel may queue a new thread behind its creator for milliseconds.
static size_t start_helpers(struct copier *helpers)
{
	cpu_set_t others;
	pthread_attr_t attributes;
	const int cpu = sched_getcpu();
	if (cpu < 0 || sched_getaffinity(0, sizeof(others), &others) != 0 ||
	    pthread_attr_init(&attributes) != 0)
		return 0;
	CPU_CLR((size_t)cpu, &others);
	pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);

	const size_t wanted = MIN((size_t)CPU_COUNT(&others), MAX_THREADS - 1);
	size_t count = 0;
	while (count < wanted && pthread_create(&helpers[count].thread, &attributes, run_copier,
	                                        &helpers[count]) == 0)
		count++;
	pthread_attr_destroy(&attributes);
	return count;
}

bool copy_ranges(struct space *space, const struct ranges *ranges, const struct copy_buffer *buffer,
                 const atomic_bool *is_cancelled, struct ranges *holes, struct error *err)
{
	struct job job = {.space = space,
	                  .ranges = ranges,
	                  .buffer = buffer,
	                  .is_cancelled = is_cancelled,
	                  .size = ranges_size(ranges)};
	struct copier copiers[MAX_THREADS];
	for (size_t i = 0; i < MAX_THREADS; i++)
		copiers[i] = (struct copier){.job = &job};

	const size_t count = 1 + start_helpers(copiers + 1);
	run_copier(&copiers[0]);
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			pthread_join(copiers[i].thread, NULL);
		ranges_add_all(holes, &copiers[i].holes);
		ranges_free(&copiers[i].holes);
		free(copiers[i].bounce);
	}
	return !job.spill_failure || copy_buffer_explain_spill(buffer, job.spill_failure, err);
}
