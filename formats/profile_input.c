#include "formats/profile_input.h"

#include "libcommon/base/huge_pages.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"

void profile_options_free(struct profile_options *options)
{
	pattern_free(options->view.hide);
	pattern_free(options->view.match);
}

bool profile_check(const struct profile *profile, struct error *err)
{
	if (!state_choice_report(profile->view.state, &profile->states, err))
		return false;
	if (profile->weight == INT64_MAX && !profile_counts_are_weights(profile))
		return error_set(err, "the samples weigh more than the limit of 2^63 - 2, "
		                      "so the trace is probably damaged");
	return true;
}

// An export does not itself show that it is empty because of --match or --hide.
static void warn_of_patterns(const struct profile *profile)
{
	if (profile->samples > 0 && profile->matched == 0 &&
	    (profile->view.match || profile->view.hide))
		message_warn("--match and --hide leave no sample, so the output has none");
	else
		profile_warn_if_unmatched(profile->view.hide, "--hide");
}

void profile_warn_if_unmatched(const struct pattern *pattern, const char *option)
{
	if (pattern && pattern_has_only_failed(pattern))
		message_warn("%s: no frame matches '%s'%s", option, pattern_source(pattern),
		             strchr(pattern_source(pattern), '\\') &&
		                             !strstr(pattern_source(pattern), "\\\\")
		                     ? " (write the \\ of a namespace as \\\\)"
		                     : "");
}

static bool add_sample(struct profile *profile, const struct sample *sample,
                       const struct profile_observer *observer, struct error *err)
{
	struct profile_entry entry;
	if (!profile_add_within_limits(profile, sample, &entry, err))
		return false;
	return !observer || entry.stack_id == PROFILE_LEFT_OUT ||
	       observer->see(observer->context, sample, entry, err);
}

bool profile_load(struct profile *profile, const struct profile_options *options,
                  const struct profile_observer *observer, struct error *err)
{
	struct trace_input_options reading = options->input;
	reading.totals_only = !observer;
	reading.is_all_or_nothing = true;
	reading.shows_progress = true;
	profile->view = options->view;
	profile->weight_kind = options->weight;
	huge_pages_prefer();

	AUTO(trace_input_free) struct trace_input *input = trace_input_open(&reading, err);
	if (!input)
		return false;
	shutdown_catch_signals(SHUTDOWN_AWAIT_INPUT);
	for (const struct sample *sample; (sample = trace_input_next(input));) {
		if (!add_sample(profile, sample, observer, err)) {
			trace_input_abandon(input, err);
			break;
		}
	}
	shutdown_input_has_ended();
	return trace_input_report(input, err) && profile_check(profile, err);
}

int profile_export(struct profile_options *options, const struct exporter *exporter)
{
	struct error err = {0};
	const struct profile_observer *observer = &exporter->observer;
	AUTO(profile_options_free) struct profile_options owned = *options;
	AUTO(profile_free) struct profile profile = {0};
	AUTO(output_free)
	struct output *out =
		output_open_document(owned.input.output_path, exporter->audience, &err);
	if (!out || !profile_load(&profile, &owned, observer->see ? observer : NULL, &err) ||
	    (exporter->check && !exporter->check(observer->context, &profile, &err)))
		return cli_fail(&err);
	warn_of_patterns(&profile);
	exporter->write(observer->context, &profile, out);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
