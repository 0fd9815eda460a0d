#include "cmd/php-stackwalk/summary.h"

#include <inttypes.h>

#include "libcommon/base/cli.h"

enum {
	// Fewer samples than this say little about anything.
	ENOUGH_TO_JUDGE = 50,
};

static void add_if_any(struct buffer *line, uint64_t count, const char *what)
{
	if (count > 0)
		buffer_printf(line, ", %" PRIu64 " %s", count, what);
}

static const char *advice(const struct options *opts, const struct sampler_counts *counts,
                          uint64_t wanted)
{
	if (counts->taken == 0 && counts->lost > 0)
		return ". No stack could be read";
	if (counts->taken == 0 && opts->sampler.by_cpu_time)
		return ". No PHP code was on a CPU at any tick; --clock=wall shows what it waits for";
	if (counts->taken == 0 && opts->selector)
		return ". They were idle: they ran no PHP code";
	if (counts->taken == 0 && !opts->pid)
		return ". The command was idle, starting or ending at every tick; raise the rate with -H";
	if (counts->taken == 0)
		return ". The target was idle: it ran no PHP code. "
		       "Sample a worker that is serving requests, not a pool's master";
	if (counts->taken >= ENOUGH_TO_JUDGE && counts->late > counts->taken / 20)
		return ". Late samples favour calls that wait; "
		       "real-time priority (sudo, or CAP_SYS_NICE) keeps them on time";
	if (wanted >= ENOUGH_TO_JUDGE && counts->missed > wanted / 5)
		return ". Lower the rate, or check that the output is being read";
	return "";
}

static bool explain_empty_pool(const struct options *opts, const struct sampler_counts *counts)
{
	if (counts->refusals > 0)
		cli_warn("no process could be read");
	else if (opts->selector)
		cli_warn("no PHP process matched. `pgrep -a php` lists PHP processes");
	else
		cli_warn("no PHP process ran for long enough to be sampled");
	return counts->refusals == 0;
}

bool print_summary(const struct options *opts, pid_t pid, const struct sampler_counts *counts)
{
	if (counts->processes == 0)
		return explain_empty_pool(opts, counts);
	enum engine_kind engine = opts->sampler.engine;
	if (engine == ENGINE_AUTO)
		engine = counts->barred > counts->taken / 2 ? ENGINE_REMOTE : ENGINE_PREEMPT;
	const uint64_t wanted = counts->taken + counts->idle + counts->missed + counts->lost;

	AUTO(buffer_free) struct buffer line = {0};
	if (options_name_many(opts))
		buffer_printf(&line, "%" PRIu64 " process%s", counts->processes,
		              counts->processes == 1 ? "" : "es");
	else
		buffer_printf(&line, "pid %d", pid);
	if (counts->refusals > 0)
		buffer_printf(&line, " (and %" PRIu64 " that could not be read)", counts->refusals);
	buffer_printf(&line,
	              ": engine %s: %" PRIu64 " wanted, %" PRIu64 " taken, %" PRIu64
	              " idle, %" PRIu64 " missed, %" PRIu64 " lost",
	              engine_name(engine), wanted, counts->taken, counts->idle, counts->missed,
	              counts->lost);
	add_if_any(&line, counts->unguarded, "unguarded");
	add_if_any(&line, counts->trimmed, "trimmed");
	add_if_any(&line, counts->late, "late");
	cli_warn("%s%s", buffer_cstring(&line), wanted > 0 ? advice(opts, counts, wanted) : "");
	return counts->taken > 0 || counts->lost == 0;
}
