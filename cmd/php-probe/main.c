// php-probe: trace or count what PHP does, or what it allocates.

#include "cmd/php-probe/allocs.h"
#include "cmd/php-probe/listing.h"
#include "cmd/php-probe/report.h"
#include "cmd/php-probe/run.h"
#include "libcommon/base/thread.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/message_queue.h"
#include "libcommon/cli/shutdown.h"

#define TICK_NS (10 * NS_PER_MS)
#define COLLECT_NS (2 * NS_PER_SECOND)

struct reported_run {
	struct probe_run run;
	struct report *report;
};

// On a thread of its own, so that a reader who stalls can neither keep the probes in the targets
// past the end of the run, nor keep new workers out.
static void *write_report(void *argument)
{
	struct probe_run *run = &((struct reported_run *)argument)->run;
	struct report *report = ((struct reported_run *)argument)->report;
	size_t collected = 0;
	while (!run->is_over && !report_is_done(report)) {
		const struct traced_counts counts = traced_count(run->traced);
		if (counts.ever - counts.live > collected &&
		    monotonic_ns() - report->collected_ns >= COLLECT_NS) {
			collected = counts.ever - counts.live;
			report_collect(report);
		}
		if (!report_pump(report))
			sleep_until(monotonic_ns() + TICK_NS);
	}
	run->is_over = true;
	return NULL;
}

static bool trace(struct reported_run *reported, struct error *err)
{
	pthread_t writer;
	const bool has_writer = thread_start(&writer, write_report, reported, err);
	if (has_writer)
		run_watch(&reported->run);
	run_end(&reported->run);
	if (has_writer)
		pthread_join(writer, NULL);
	reported->report->late_processes = run_count_late_processes(&reported->run);
	return has_writer;
}

static int probe(const struct options *opts, struct error *err)
{
	AUTO(report_free) struct report report = {.opts = opts};
	AUTO(loader_close)
	struct loader *loader = probe_program_load(opts, report_take, &report, err);
	if (!loader)
		return cli_fail(err);
	AUTO(traced_free) struct traced_processes *traced = probe_program_trace(opts, loader);
	report.loader = loader;
	report.traced = traced;

	struct reported_run reported = {{.opts = opts, .loader = loader, .traced = traced},
	                                &report};
	struct probe_run *run = &reported.run;
	if (opts->operands)
		setenv("USE_ZEND_DTRACE", "1", true);
	if (!report_open(&report, err) || !run_begin(run, (struct traced_launch){0}, err)) {
		run_end(run);
		return cli_fail(err);
	}
	const bool is_whole =
		trace(&reported, err) && run_check_something_was_traced(run, err) &&
		report_finish(&report, run->command && traced_command_has_failed(run->command),
	                      err);
	return run_finish(run, is_whole, err);
}

static bool list(const struct options *opts, struct error *err)
{
	AUTO(buffer_free) struct buffer text = {0};
	if (!listing_add(&text, opts, err))
		return false;
	AUTO(output_free)
	struct output *out = output_open_document(opts->output_path, OUTPUT_PUBLIC, err);
	if (out)
		buffer_add_str(&out->pending, buffer_str(&text));
	return out && output_close(out, err);
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = probe_options_parse(argc, argv);
	struct error err = {0};
	if (opts.lists)
		return list(&opts, &err) ? EXIT_SUCCESS : cli_fail(&err);
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
	// A message that waited for its reader would keep costly probes in place.
	struct line_queue *messages = message_queue_start(&err);
	if (!messages)
		return cli_fail(&err);
	const int status =
		opts.mode >= MODE_ALLOCATED ? allocs_probe(&opts, &err) : probe(&opts, &err);
	message_queue_finish(messages);
	return status;
}
