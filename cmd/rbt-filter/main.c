// rbt-filter: cut a trace down to the samples and frames of interest, as it arrives.

#include "cmd/rbt-filter/options.h"
#include "cmd/rbt-filter/record_keeper.h"
#include "formats/profile_input.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"

struct filter {
	struct options opts;
	struct record_keeper records;
	struct state_counts states;
	struct sample in_state;
	bool has_read;
	bool has_kept;
};

// Points `*sample` at what to write in its place, or at NULL.
static bool filter_sample(struct filter *filter, const struct sample **sample, struct error *err)
{
	const struct sample *source = *sample;
	bool is_chosen;
	if (!selection_test(&filter->opts.selection, *sample, &is_chosen, err))
		return false;
	if (filter->opts.state != STATE_UNKNOWN) {
		filter->in_state = *source;
		*sample = &filter->in_state;
		is_chosen &= state_choose(filter->opts.state, &filter->in_state, &filter->states);
	}
	if (!is_chosen)
		*sample = NULL;
	else if (!frame_editor_apply(&filter->opts.editor, sample, err))
		return false;
	filter->has_read = true;
	filter->has_kept |= *sample != NULL;
	return true;
}

static bool add(void *context, const struct sample *sample, struct rbt_relay *relay,
                struct error *err)
{
	struct filter *filter = context;
	if (sample->record)
		return record_keeper_add(&filter->records, sample, relay, err);
	const struct sample *kept = sample;
	if (!filter_sample(filter, &kept, err) || (kept && !rbt_relay_write(relay, kept, err)))
		return false;
	return record_keeper_see(&filter->records, sample, kept != NULL, relay, err);
}

static bool finish(void *context, struct rbt_relay *relay, struct error *err)
{
	struct filter *filter = context;
	return record_keeper_flush(&filter->records, relay, err);
}

static void warn_of_idle_edits(const struct frame_editor *editor)
{
	profile_warn_if_unmatched(editor->hide, "--hide");
	profile_warn_if_unmatched(editor->exclude, "--exclude");
	for (size_t i = 0; i < editor->map_count; i++) {
		const struct path_map *map = &editor->maps[i];
		if (!map->was_used)
			message_warn(
				"--map-path: no file is under '%.*s/', or an earlier --map-path took them all",
				(int)map->from.len, map->from.data);
	}
}

static void warn_of_surprises(const struct filter *filter)
{
	const enum sample_state state = filter->opts.state;
	const bool is_explained = selection_warn(&filter->opts.selection) ||
	                          (state != STATE_UNKNOWN && filter->states.of[state] == 0);
	if (filter->has_kept)
		warn_of_idle_edits(&filter->opts.editor);
	const uint64_t emptied = filter->opts.editor.emptied;
	if (emptied > 0)
		message_warn("left out %s sample%s whose frames are all hidden",
		             count_text(emptied).text, emptied == 1 ? "" : "s");
	else if (!filter->has_kept && !filter->records.has_kept_request && !is_explained)
		message_warn("no sample passed; the output is an empty trace");
}

int main(int argc, char **argv)
{
	struct filter filter = {.opts = parse_options(argc, argv)};
	struct options *opts = &filter.opts;
	filter.records = (struct record_keeper){
		.selection = &opts->selection,
		.editor = &opts->editor,
		.cuts_requests = opts->editor.match || opts->editor.exclude ||
	                         opts->state != STATE_UNKNOWN ||
	                         selection_tests_states(&opts->selection),
	};

	int status = rbt_relay(&opts->input, &(struct rbt_relay_editor){add, finish}, &filter);
	struct error err = {0};
	if (status == EXIT_SUCCESS && !state_choice_report(filter.opts.state, &filter.states, &err))
		status = cli_fail(&err);
	if (status == EXIT_SUCCESS && filter.has_read)
		warn_of_surprises(&filter);
	selection_free(&filter.opts.selection);
	frame_editor_free(&filter.opts.editor);
	record_keeper_free(&filter.records);
	return status;
}
