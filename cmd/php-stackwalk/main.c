// php-stackwalk: sample the call stack of a PHP process, and print it as phpspy text.

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cmd/php-stackwalk/options.h"
#include "cmd/php-stackwalk/summary.h"
#include "formats/text_writer.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/output.h"
#include "libcommon/sampler/pool.h"
#include "libcommon/sampler/sampler.h"

static volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t launched_pid;

// What the terminal sends reaches a launched command by itself, except that only the leader of
// the session is told of a hang-up.
static bool is_for_us_alone(const siginfo_t *info)
{
	return info->si_code != SI_KERNEL || (info->si_signo == SIGHUP && getsid(0) == getpid());
}

// The first signal ends the run in good order, and a second one at once.
static void on_stop_signal(int signal_number, siginfo_t *info, void *context)
{
	(void)context;
	static int64_t first_ns;
	const bool is_first = !stop_signal;
	if (is_first) {
		stop_signal = signal_number;
		first_ns = monotonic_ns();
	}
	const bool insists = !is_first && monotonic_ns() - first_ns > CLI_SIGNAL_ECHO_NS;

	const int saved_errno = errno;
	if (launched_pid > 0 && is_for_us_alone(info))
		kill(launched_pid, signal_number);
	errno = saved_errno;
	if (insists)
		cli_die_of(signal_number);
}

static void catch_stop_signals(void)
{
	struct sigaction action = {
		.sa_sigaction = on_stop_signal,
		.sa_flags = SA_SIGINFO | SA_RESTART,
	};
	sigfillset(&action.sa_mask);
	const int signals[] = {SIGINT, SIGTERM, SIGHUP};
	for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
		struct sigaction inherited;
		if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

struct text_sink {
	struct text_writer writer;
	struct output *out;
};

static bool add_text(void *context, const struct sample *sample, struct error *err)
{
	struct text_sink *sink = context;
	text_writer_add(&sink->writer, sample, &sink->out->pending);
	return output_flush_if_full(sink->out, err);
}

static bool flush_text(void *context, struct error *err)
{
	return output_flush(((struct text_sink *)context)->out, err);
}

static void warn(const char *message)
{
	cli_warn("%s", message);
}

// `*target` is NULL for a pool, which starts from `root` unless it has a selector.
static bool take_samples(const struct options *opts, pid_t root, struct target **target,
                         const struct sample_sink *sink, struct sampler_counts *counts,
                         struct error *err)
{
	if (*target && !opts->sampler.by_cpu_time)
		return sampler_run(target, &opts->sampler, sink, counts, err);
	AUTO(scout_free)
	struct scout *scout = scout_new(&(struct scout_options){
		.selector = opts->selector,
		.root = root,
		.is_root_our_child = root && !opts->pid,
		.follows_descendants = opts->follows_descendants,
		.max_members = opts->max_processes,
		.attach = opts->sampler.attach,
	});
	return pool_run(scout, &opts->sampler, sink, counts, err);
}

// Closes the output, so that the next stage need not wait for a launched command.
static int sample(const struct options *opts, pid_t root, struct target **target,
                  struct output *out)
{
	struct error err = {0};
	struct text_sink text = {.out = out};
	const struct sample_sink sink = {.add = add_text, .flush = flush_text, .context = &text};
	struct sampler_counts counts = {0};
	out->record_end = TEXT_SAMPLE_END;

	const bool ok =
		take_samples(opts, root, target, &sink, &counts, &err) && output_close(out, &err);
	text_writer_free(&text.writer);
	if (!ok)
		return err.code == EPIPE && launched_pid ? EXIT_SUCCESS : cli_fail(&err);
	return print_summary(opts, root, &counts) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int explain_no_target(const struct error *err)
{
	if (err->code != ECANCELED)
		return cli_fail(err);
	cli_warn("%s", err->message);
	return EXIT_SUCCESS;
}

// The root of a family need not be PHP.
static bool exists(pid_t pid, struct error *err)
{
	AUTO(process_close) struct process *process = process_open(pid, err);
	return process || error_prefix(err, "pid %d", pid);
}

static int profile_running(const struct options *opts, const char *output_path)
{
	struct error err = {0};
	AUTO(target_free) struct target *target = NULL;
	if (!options_name_many(opts)) {
		target = target_attach(opts->pid, &opts->sampler.attach, &err);
		if (!target)
			return explain_no_target(&err);
	} else if (opts->pid ? !exists(opts->pid, &err) : !selector_begin(opts->selector, &err)) {
		return cli_fail(&err);
	}

	// Only now, so that a wrong pid does not empty an earlier trace.
	AUTO(output_free) struct output *out = output_open(output_path, &err);
	return out ? sample(opts, opts->pid, &target, out) : cli_fail(&err);
}

static int sample_launched(const struct options *opts, pid_t child, struct output *out)
{
	struct error err = {0};
	AUTO(target_free) struct target *target = NULL;
	if (!opts->follows_descendants)
		target = target_attach(child, &opts->sampler.attach, &err);
	if (target || opts->follows_descendants)
		return sample(opts, child, &target, out);

	if (err.code == ENOEXEC)
		error_append(&err, ". For a wrapper script that does not exec PHP, add --follow");
	if (err.code == ESRCH)
		error_set_code(&err, ECANCELED, "%s ended before it could be sampled",
		               opts->launch.argv[0]);
	return explain_no_target(&err);
}

static int profile_command(const struct options *opts, const char *output_path)
{
	struct error err = {0};
	// A descendant whose parent ends is then still known to be one.
	if (opts->follows_descendants)
		prctl(PR_SET_CHILD_SUBREAPER, 1UL);
	AUTO(output_free) struct output *out = output_open(output_path, &err);
	const pid_t child = out ? launch_command(&opts->launch, &err) : -1;
	if (child < 0)
		return cli_fail(&err);

	launched_pid = child;
	if (stop_signal) // it came while there was no command to pass it to
		kill(child, stop_signal);
	const int our_status = sample_launched(opts, child, out);
	const int child_status = launch_wait(child);
	launched_pid = 0;
	// A shell script stops at Ctrl-C only if its command died of the signal.
	if (child_status != 128 + stop_signal)
		stop_signal = 0;
	return child_status != EXIT_SUCCESS ? child_status : our_status;
}

int main(int argc, char **argv)
{
	struct options opts = parse_options(argc, argv);
	opts.sampler.attach.cancel = &stop_signal;
	opts.sampler.warn = warn;
	catch_stop_signals();

	AUTO(buffer_free) struct buffer path = {0};
	const char *output_path = expand_pid(opts.output_path, getpid(), &path);
	const int status = opts.pid || opts.selector ? profile_running(&opts, output_path)
	                                             : profile_command(&opts, output_path);
	if (opts.selector)
		selector_free(opts.selector);
	if (stop_signal)
		cli_die_of(stop_signal);
	return status;
}
