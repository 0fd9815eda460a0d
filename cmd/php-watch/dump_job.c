#include "cmd/php-watch/dump_job.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "cmd/php-watch/descriptors.h"
#include "cmd/php-watch/file_name.h"
#include "formats/heap/rdump_writer.h"
#include "libcommon/base/thread.h"
#include "libcommon/heap/capture/capture.h"

struct dump_job {
	struct target *target;
	struct moment *moment; // or NULL
	bool is_of_request;
	struct request_clock request;
	const struct options *opts;
	int done_fd;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_copying;
	atomic_bool is_done;

	bool is_written;
	struct error failure;
	struct buffer path;
	int64_t pause_ns;
};

struct dump_job *dump_job_new(const struct target *target, const struct request_clock *request,
                              const struct options *opts, struct error *err)
{
	struct target *clone = target_clone(target, err);
	if (!clone)
		return NULL;
	struct dump_job *job = xcalloc(1, sizeof(*job));
	job->target = clone;
	process_park(clone->process);
	job->is_of_request = request != NULL;
	if (request)
		job->request = *request;
	job->opts = opts;
	error_set_code(&job->failure, ECANCELED, "php-watch was stopped before this dump's turn");
	return job;
}

void dump_job_take_moment(struct dump_job *job, struct moment *moment)
{
	job->moment = moment;
	job->is_of_request &= !moment;
}

static struct heap_capture *copy(const struct dump_job *job, const struct capture_options *options,
                                 struct error *err)
{
	return job->moment ? moment_capture(job->moment, *options, err)
	                   : capture_take(&job->target->php, job->target->process, options, err);
}

// A dump of an idle worker, or of its next request, would pass for the one that was asked for.
static bool shows_request(const struct dump_job *job, struct space *space, struct error *err)
{
	if (!job->is_of_request)
		return true;
	bool is_readable;
	const bool is_running = request_is_running(&job->target->php, space, &is_readable);
	return ((is_running || !is_readable) &&
	        !request_clock_is_outdated(&job->request, job->target)) ||
	       error_set_code(err, ESRCH,
	                      "the request ended before its memory was copied. "
	                      "Fire earlier: lower the trigger's level, or --poll-interval");
}

static bool take_dump(struct dump_job *job, struct error *err)
{
	const struct target *target = job->target;
	process_unpark(target->process);
	// A dump that is too large or too late must not cost the process a pause.
	struct capture_options options = {.max_memory = UINT64_MAX,
	                                  .max_pause_ns = job->opts->max_pause_ns};
	if (!spool_find_room(&job->opts->spool, 0, &options.max_size, err) ||
	    !shows_request(job, target->space, err))
		return false;

	job->is_copying = true;
	AUTO(capture_free)
	struct heap_capture *capture = copy(job, &options, err);
	job->is_copying = false;
	if (!capture)
		return (target->space->failure == ESRCH || !process_is_alive(target->process)) &&
		       error_set_code(err, ESRCH, "it ended before its memory was copied");
	if (!shows_request(job, &capture->snapshot.space, err))
		return false;
	job->pause_ns = capture->pause_ns;
	capture->facts.pid = (uint64_t)target->pid;

	struct thread_label label;
	const struct spool_name name =
		file_name(target->pid, target->process->pid, ".rdump", &label);
	return rdump_save(&capture->facts, &capture->snapshot, &job->opts->spool, &name, &job->path,
	                  err);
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
	if (job->moment)
		moment_release(job->moment, 0);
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

bool dump_job_is_copying(const struct dump_job *job)
{
	return job->is_copying;
}

bool dump_job_is_holding(const struct dump_job *job)
{
	return job->moment && !job->moment->is_over;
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
	if (job->moment)
		moment_free(job->moment);
	target_free(job->target);
	buffer_free(&job->path);
	free(job);
	return is_written;
}
