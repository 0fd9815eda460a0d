#include "cmd/php-watch/dump_job.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "cmd/php-watch/file_name.h"
#include "formats/rdump_writer.h"
#include "libcommon/base/thread.h"
#include "libcommon/dump/capture.h"
#include "libcommon/zend/allocator.h"

struct dump_job {
	struct target *target;
	const struct spool *spool;
	int done_fd;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_done;

	bool is_written;
	struct error failure;
	struct buffer path;
	int64_t pause_ns;
};

struct dump_job *dump_job_new(const struct target *target, const struct spool *spool,
                              struct error *err)
{
	struct target *clone = target_clone(target, err);
	if (!clone)
		return NULL;
	struct dump_job *job = xcalloc(1, sizeof(*job));
	job->target = clone;
	job->spool = spool;
	error_set_code(&job->failure, ECANCELED, "php-watch was stopped before this dump's turn");
	return job;
}

static bool take_dump(struct dump_job *job, struct error *err)
{
	const struct target *target = job->target;
	// A dump that plainly cannot fit must not cost the process a pause. Pages that were never
	// touched are left out of one, so it can be smaller than the heap.
	AUTO(allocator_free) struct allocator heap = {0};
	if (allocator_find(&heap, &target->php, err))
		allocator_read_sizes(&heap, target->space);
	if (!spool_has_room(job->spool, heap.size / 2, err))
		return false;

	const struct capture_options options = {.max_memory = UINT64_MAX};
	AUTO(capture_free)
	struct capture *capture = capture_take(&target->php, target->process, &options, err);
	if (!capture)
		return (target->space->failure == ESRCH || !process_is_alive(target->process)) &&
		       error_set_code(err, ESRCH, "it ended before its memory was copied");
	job->pause_ns = capture->pause_ns;
	capture->facts.pid = (uint64_t)target->pid;

	struct thread_label label;
	const struct spool_name name =
		file_name(target->pid, target->process->pid, ".rdump", &label);
	return rdump_save(&capture->facts, &capture->snapshot, job->spool, &name, &job->path, err);
}

static void announce_end(struct dump_job *job)
{
	job->is_done = true;
	eventfd_write(job->done_fd, 1);
}

static void *run(void *argument)
{
	struct dump_job *job = argument;
	job->is_written = take_dump(job, &job->failure);
	announce_end(job);
	return NULL;
}

void dump_job_start(struct dump_job *job, int done_fd)
{
	job->done_fd = done_fd;
	struct error err = {0};
	job->has_thread = thread_start(&job->thread, run, job, &err);
	if (!job->has_thread) {
		job->failure = err;
		announce_end(job);
	}
}

bool dump_job_is_done(const struct dump_job *job)
{
	return job->is_done;
}

bool dump_job_finish(struct dump_job *job, struct buffer *path, int64_t *pause_ns,
                     struct error *err)
{
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	const bool is_written = job->is_written;
	if (is_written)
		buffer_add_str(path, buffer_str(&job->path));
	else
		*err = job->failure;
	*pause_ns = job->pause_ns;
	target_free(job->target);
	buffer_free(&job->path);
	free(job);
	return is_written;
}
