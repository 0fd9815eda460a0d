// php-watch: poll PHP processes, and dump, trace or run a command when a condition holds.

#include "cmd/php-watch/watcher.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/message_queue.h"
#include "libcommon/cli/shutdown.h"

static void warn_of_master(pid_t pid)
{
	AUTO(buffer_free) struct buffer title = {0};
	if (process_peek_title(pid, true, &title) &&
	    str_starts_with(buffer_str(&title), STR("php-fpm: master process")))
		message_warn(
			"pid %d: it is FPM's master, which serves no requests. Add --follow to watch its workers",
			pid);
}

// So that a wrong pid is an error, and not a wait for nothing.
static bool check_targets(const struct options *opts, struct error *err)
{
	if (opts->processes.selector || opts->processes.follows_descendants)
		return process_choice_begin(&opts->processes, err);
	AUTO(target_free)
	struct target *target = target_attach(opts->processes.pid, &opts->attach, err);
	if (target)
		warn_of_master(opts->processes.pid);
	return target != NULL;
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = {0};
	parse_options(argc, argv, &opts);
	struct error err = {0};
	const bool writes_files =
		options_use(&opts, ACTION_DUMP) || options_use(&opts, ACTION_TRACE);
	if (!check_targets(&opts, &err) || (writes_files && !spool_prepare(&opts.spool, &err)))
		return cli_fail(&err);

	shutdown_catch_signals(SHUTDOWN_DRAIN_INPUT);
	struct line_queue *messages = message_queue_start(&err);
	if (!messages)
		return cli_fail(&err);
	const bool ok = watch(&opts, messages, &err);
	message_queue_finish(messages);
	if (!ok)
		return cli_fail(&err);
	if (shutdown_signal())
		cli_die_of(shutdown_signal());
	return EXIT_SUCCESS;
}
