// php-watch: poll PHP processes, and dump, trace or run a command when a condition holds.

#include "cmd/php-watch/watcher.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/grace.h"
#include "libcommon/process/headroom.h"
#include "libcommon/process/selector.h"

// So that a wrong pid is an error, and not a wait for nothing.
static bool check_targets(const struct options *opts, struct error *err)
{
	if (opts->selector)
		return selector_begin(opts->selector, err);
	if (opts->follows_descendants) {
		AUTO(process_close) struct process *root = process_open(opts->pid, err);
		return root || error_prefix(err, "pid %d", opts->pid);
	}
	AUTO(target_free) struct target *target = target_attach(opts->pid, &opts->attach, err);
	return target != NULL;
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = {0};
	parse_options(argc, argv, &opts);
	struct error err = {0};
	const bool dumps = options_use(&opts, ACTION_DUMP);
	if (!check_targets(&opts, &err) ||
	    ((dumps || options_use(&opts, ACTION_TRACE)) && !spool_prepare(&opts.spool, &err)))
		return cli_fail(&err);
	if (dumps)
		headroom_volunteer();

	grace_install();
	if (!watch(&opts, &err))
		return cli_fail(&err);
	if (grace_signal())
		cli_die_of(grace_signal());
	return EXIT_SUCCESS;
}
