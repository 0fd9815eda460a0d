#include "cmd/php-stackwalk/recording.h"

#include "cmd/php-stackwalk/extras_seen.h"
#include "cmd/php-stackwalk/top.h"
#include "cmd/php-stackwalk/wrapper_lines.h"
#include "formats/export/callgrind.h"
#include "libcommon/base/message.h"
#include "libcommon/sampler/sampler.h"

struct destination {
	const struct options *opts;
	struct discovery_options targets;
	struct text_filter text_filter;
	struct output *out;
	struct buffer unshown; // text that was made only to be filtered
	struct profile totals;
	struct extras_seen extras_seen;
	struct recording *result;
};

// While -t runs. The sampler's messages come with no context.
static struct top *top;

static bool add_text(void *context, const struct sample *sample, struct error *err)
{
	struct destination *to = context;
	if (sample->record) {
		text_writer_add(&to->text_filter.writer, sample, &to->out->pending);
	} else {
		extras_seen_add(&to->extras_seen, sample);
		text_filter_add(&to->text_filter, sample, &to->out->pending);
	}
	to->result->has_output_failed = !output_flush_if_full(to->out, err);
	return !to->result->has_output_failed;
}

static bool flush_text(void *context, struct error *err)
{
	struct destination *to = context;
	to->result->has_output_failed = to->out->pending.len > 0
	                                        ? !output_flush(to->out, err)
	                                        : !output_check_reader(to->out, err);
	return !to->result->has_output_failed;
}

static bool passes_filter(struct destination *to, const struct sample *sample)
{
	to->unshown.len = 0;
	if (!text_filter_can_drop(to->text_filter.options))
		return true;
	extras_seen_add(&to->extras_seen, sample);
	return text_filter_add(&to->text_filter, sample, &to->unshown);
}

static bool add_to_totals(void *context, const struct sample *sample, struct error *err)
{
	struct destination *to = context;
	return !passes_filter(to, sample) || profile_add_uninterned(&to->totals, sample, err);
}

static bool add_to_top(void *context, const struct sample *sample, struct error *err)
{
	(void)err;
	if (passes_filter(context, sample))
		top_add(top, sample);
	return true;
}

static uint64_t count_errors(const void *context)
{
	const struct destination *to = context;
	return __atomic_load_n(&to->result->counts.lost, __ATOMIC_RELAXED) +
	       to->text_filter.too_large;
}

static void warn(const char *message)
{
	if (top)
		top_warn(top, message);
	else
		message_warn("%s", message);
}

static void warn_of_refusal(const struct error *cause)
{
	if (!top)
		wrapper_lines_for_target(cause);
	warn(cause->message);
}

static bool take_samples(struct destination *to, struct error *err)
{
	const struct options *opts = to->opts;
	// A sample of no frames never reaches the sink, and must still count towards the limit.
	const bool has_frames =
		opts->sampler.style.max_depth > 0 || opts->sampler.style.keeps_outer;
	const struct sample_sink sink = {
		.add = top                      ? add_to_top
	               : opts->writes_callgrind ? add_to_totals
	                                        : add_text,
		.flush = top ? NULL : flush_text,
		.idle = top ? NULL : flush_text,
		.context = to,
		.kept_count = text_filter_can_drop(&opts->text_filter) && has_frames
	                              ? &to->text_filter.kept
	                              : NULL,
	};
	struct sampler_options sampler = opts->sampler;
	sampler.targets_are_born = true;
	sampler.warn = warn;
	sampler.barred_warning =
		"the target is on a CPU that this process may not use, so it is read as it runs. "
		"Stacks are checked, but self time can be far off; --engine=pause is exact";
	sampler.warn_of_refusal = warn_of_refusal;
	return sampler_run(&to->targets, &sampler, &sink, &to->result->counts, err);
}

static bool show_samples(struct destination *to, struct error *err)
{
	top = top_start(&(struct top_options){to->opts->argv, to->out, count_errors, to}, err);
	if (!top)
		return false;
	const bool sampled = take_samples(to, err);
	to->result->has_output_failed = !top_finish(top, err);
	top = NULL;
	return sampled && !to->result->has_output_failed;
}

// What was sampled before a failure is written too.
static bool sum_samples(struct destination *to, struct error *err)
{
	const bool sampled = take_samples(to, err);
	to->out->record_end = STR("");
	callgrind_add(&to->totals, &to->out->pending);
	profile_free(&to->totals);
	return sampled;
}

bool record(const struct options *opts, pid_t root, struct target **target, struct output *out,
            struct recording *result, struct error *err)
{
	struct destination to = {
		.opts = opts,
		.targets = {.finder = {opts->processes, options_name_command(opts),
	                               opts->max_processes},
	                    .thread_names = opts->thread_names,
	                    .attach = opts->attach,
	                    .root = opts->sampler.by_cpu_time ? NULL : target,
	                    .warn = warn},
		.text_filter = {.options = &opts->text_filter, .limit = opts->sampler.sample_limit},
		.out = out,
		.extras_seen.plan = opts->dialect->has_closing_line ? opts->sampler.extras : NULL,
		.result = result,
	};
	to.targets.finder.processes.pid = root;
	out->record_end = text_filter_sample_end(&opts->text_filter);
	const bool sampled = opts->shows_top          ? show_samples(&to, err)
	                     : opts->writes_callgrind ? sum_samples(&to, err)
	                                              : take_samples(&to, err);
	result->filtered_out = to.text_filter.filtered_out;
	result->too_large = to.text_filter.too_large;
	if (sampled)
		extras_seen_warn_of_rest(&to.extras_seen);
	extras_seen_free(&to.extras_seen);
	text_filter_free(&to.text_filter);
	buffer_free(&to.unshown);
	return sampled;
}
