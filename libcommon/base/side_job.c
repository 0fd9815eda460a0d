#include "libcommon/base/side_job.h"

static void *run_job(void *argument)
{
	const struct side_job *job = argument;
	job->run(job->context);
	return NULL;
}

void side_job_start(struct side_job *job, void (*run)(void *context), void *context)
{
	job->run = run;
	job->context = context;
	job->has_thread = pthread_create(&job->thread, NULL, run_job, job) == 0;
	if (!job->has_thread)
		run(context);
}

void side_job_wait(struct side_job *job)
{
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	job->has_thread = false;
}
