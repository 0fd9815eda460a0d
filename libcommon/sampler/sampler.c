#include "libcommon/sampler/sampler.h"

#include <errno.h>

#include "libcommon/base/clock.h"
#include "libcommon/zend/self_check.h"

// A long period is slept in pieces, to notice the target's end before its pid can be reused.
#define CHECK_INTERVAL_NS (100 * NS_PER_MS)

enum step {
	STEP_GO_ON,
	STEP_ENDED,
	STEP_FAILED,
};

struct sampler {
	struct sampling run;
	struct engine engine;
	struct target_counts own_counts;
	int64_t checked_ns;
	int64_t queued_ns;     // the target's, at the last check
	int64_t recognised_ns; // when it was last known to be the PHP that we attached to
};

// Returns false if it has ended.
static bool check_target(struct sampler *sampler, int64_t now)
{
	const struct process *process = sampler->engine.target->process;
	const int64_t queued_ns = process_read_times(process).queued_ns;
	sampler->run.ticker.is_cpu_shared = (queued_ns - sampler->queued_ns) * 100 >
	                                    (now - sampler->checked_ns) * TICKER_SHARED_PERCENT;
	sampler->queued_ns = queued_ns;
	sampler->checked_ns = now;
	sampler->run.counts->needs_pool = target_has_company(sampler->engine.target);
	return now - sampler->engine.guarded_ns < CHECK_INTERVAL_NS || process_is_alive(process);
}

// Returns the time of waking, or -1 if the run is over.
static int64_t wait_for_tick(struct sampler *sampler, int64_t now)
{
	struct sampling *run = &sampler->run;
	const int64_t due = run->ticker.due_ns;
	while (!sampling_is_over(run) && !run->counts->needs_pool) {
		if (now - sampler->checked_ns >= CHECK_INTERVAL_NS && !check_target(sampler, now)) {
			run->counts->has_ended = true;
			break;
		}
		if (now >= due && due < run->end_ns)
			return now;
		if (now >= run->end_ns)
			break;
		const int64_t until = MIN(due, run->end_ns);
		sleep_until(MIN(until, now + CHECK_INTERVAL_NS));
		now = monotonic_ns();
	}
	return -1;
}

static void use_target(struct sampler *sampler, struct target *target)
{
	const struct sampler_options *options = sampler->run.options;
	engine_open(&sampler->engine, options->engine, target, &sampler->run.frames,
	            &options->style, options->extras);
	engine_add_native(&sampler->engine, &options->native, &options->style);
}

// After an exec, everything is at another address, and may be another PHP or none.
static enum step attach_again(struct sampler *sampler, struct error *err)
{
	const struct sampler_options *options = sampler->run.options;
	struct attach_options attach = options->attach;
	attach.patience = ATTACH_WAIT_A_SECOND;
	attach.thread = 0;
	attach.hints.executor_globals = attach.hints.sapi_globals = 0;
	struct target *target = target_attach(sampler->engine.target->pid, &attach, err);
	if (!target) {
		if (err->code == ENOEXEC)
			options->warn("the target has become a program that is not PHP");
		const bool is_over =
			err->code == ENOEXEC || err->code == ESRCH || err->code == ECANCELED;
		return is_over ? STEP_ENDED : STEP_FAILED;
	}
	engine_close(&sampler->engine);
	target_free(sampler->engine.target);
	use_target(sampler, target);
	// No tick was wanted while there was no PHP to read.
	ticker_start(&sampler->run.ticker, options->period_ns, monotonic_ns());
	return STEP_GO_ON;
}

// Without address randomisation, a new program has memory where the old one's globals were. It
// then looks idle or torn for ever, so a run of such ticks is looked into.
static bool is_replaced_in_place(struct sampler *sampler, enum read_result result, int64_t now)
{
	const bool gave_nothing = result == READ_IDLE || result == READ_LOST;
	if (gave_nothing && now - sampler->recognised_ns < CHECK_INTERVAL_NS)
		return false;
	sampler->recognised_ns = now;
	return gave_nothing && !self_check_globals(&sampler->engine.target->php);
}

static enum step serve_tick(struct sampler *sampler, int64_t woke_ns, int64_t *read_ns,
                            struct error *err)
{
	struct sampler_counts *counts = sampler->run.counts;
	struct target *target = sampler->engine.target;
	const pid_t pid = target->process->pid;
	struct stack_read capture;
	enum read_result result = engine_read(&sampler->engine, &capture, err);
	if (is_replaced_in_place(sampler, result, woke_ns))
		result = READ_REPLACED;
	*read_ns = monotonic_ns() - woke_ns;

	// The thread that starts PHP in a server is idle, and may end.
	if (result != READ_TAKEN && target_has_company(target)) {
		counts->needs_pool = true;
		return STEP_GO_ON;
	}
	// A thread that is done with PHP has run no other program.
	const bool is_one_thread = target->php.is_thread_safe && !target->stands_for_all;
	if (result == READ_ENDED || (result == READ_REPLACED && is_one_thread))
		return STEP_ENDED;
	if (result == READ_REPLACED) {
		counts->idle++;
		return attach_again(sampler, err);
	}
	if (result != READ_FAILED) {
		sampling_record(&sampler->run, target, result, &capture, woke_ns,
		                sampler->engine.cpu);
		if (!sampling_is_hopeless(
			    target, (struct target_counts){counts->taken, counts->lost}, err)) {
			sampling_check_target(&sampler->run, &sampler->engine, result,
			                      &sampler->own_counts);
			return STEP_GO_ON;
		}
	}
	error_prefix(err, "pid %d", pid);
	return STEP_FAILED;
}

static bool run_ticks(struct sampler *sampler, struct error *err)
{
	struct sampling *run = &sampler->run;
	int64_t now = monotonic_ns();
	sampler->checked_ns = sampler->recognised_ns = now;
	sampler->queued_ns = process_read_times(sampler->engine.target->process).queued_ns;

	while ((now = wait_for_tick(sampler, now)) >= 0) {
		int64_t read_ns;
		const enum step step = serve_tick(sampler, now, &read_ns, err);
		run->counts->has_ended = step == STEP_ENDED;
		if (step != STEP_GO_ON || sampling_has_enough(run))
			return step != STEP_FAILED;
		sampling_bound_frames(run, 0);
		now = monotonic_ns();
		run->counts->missed += ticker_advance(&run->ticker, read_ns, now, run->end_ns);
	}
	return true;
}

bool sampler_run(struct target **target, const struct sampler_options *options,
                 const struct sample_sink *sink, struct sampler_counts *counts, struct error *err)
{
	struct sampler sampler = {.run = {.options = options, .counts = counts, .sink = sink}};
	if (!sampling_begin(&sampler.run, err))
		return false;
	counts->processes = 1;
	use_target(&sampler, *target);
	const bool sampled = run_ticks(&sampler, err);
	const bool delivered = sampling_end(&sampler.run, err);
	*target = sampler.engine.target;
	engine_close(&sampler.engine);
	return sampled && delivered;
}
