#include "cmd/rbt-analyze/analysis.h"

#include "libcommon/base/message.h"
#include "libcommon/trace/call_tree.h"

enum {
	// Stacks are ranked and forgotten in batches, so memory depends on the frames alone.
	BATCH_BYTES = 16 << 20,
	MAX_GROUP_MIB = 512,
};

static bool tests_ranked_frames(const struct options *opts)
{
	return opts->callers || opts->callees;
}

static struct frame_rows find_rows(struct analysis *analysis)
{
	if (!tests_ranked_frames(analysis->opts))
		return (struct frame_rows){0};
	struct frame_table *frames = &analysis->profile.frames;
	for (; analysis->shown_count < frames->count; analysis->shown_count++) {
		const size_t id = analysis->shown_count;
		const struct frame shown =
			view_frame(&analysis->opts->common.view, frames->by_id[id]);
		RESERVE(analysis->shown_ids, analysis->shown_capacity, id + 1);
		analysis->shown_ids[id] = frame_table_intern(frames, &shown)->id;
	}
	return (struct frame_rows){analysis->shown_ids, frames->count};
}

static bool rank_batch(struct analysis *analysis, struct error *err)
{
	const struct options *opts = analysis->opts;
	struct profile *profile = &analysis->profile;
	struct ranking *rankings = analysis->rankings;
	const struct frame_rows rows = find_rows(analysis);
	if (opts->rows[SECTION_SELF] > 0)
		ranking_add_profile(&rankings[SECTION_SELF], &rankings[SECTION_TOTAL], profile,
		                    rows);
	if ((opts->callers && !call_tree_rank_matches(profile, opts->callers, SIDE_CALLERS, rows,
	                                              &rankings[SECTION_CALLERS], err)) ||
	    (opts->callees && !call_tree_rank_matches(profile, opts->callees, SIDE_CALLEES, rows,
	                                              &rankings[SECTION_CALLEES], err)))
		return false;
	last_samples_settle(&analysis->tail, profile, rows);
	profile_clear_stacks(profile);
	return true;
}

static bool add_to_group(struct analysis *analysis, const struct sample *sample,
                         struct amount amount, struct error *err)
{
	struct str value;
	uint32_t id = RANKING_NONE;
	if (sample_lookup(sample, str_from(analysis->opts->group_by), &analysis->scratch, &value))
		id = (uint32_t)string_table_intern(&analysis->group_values, value);
	if (analysis->group_values.count == 0)
		key_list_see(&analysis->other_keys, sample);
	ranking_add(&analysis->rankings[SECTION_GROUPS], id, amount);
	return string_table_bytes(&analysis->group_values) <= (size_t)MAX_GROUP_MIB << 20 ||
	       error_set(err, "--group-by: the values of %s take more than the limit of %d MiB",
	                 analysis->opts->group_by, MAX_GROUP_MIB);
}

static bool add_sample(struct analysis *analysis, const struct sample *sample, struct error *err)
{
	struct profile_entry entry;
	if (!profile_add(&analysis->profile, sample, &entry, err))
		return false;
	if (entry.stack_id == PROFILE_LEFT_OUT)
		return true;
	if (analysis->tail.limit > 0)
		last_samples_add(&analysis->tail, sample, entry.stack_id);
	if (analysis->opts->group_by && !add_to_group(analysis, sample, entry.amount, err))
		return false;
	return analysis->profile.stacks.arena.bytes < BATCH_BYTES || rank_batch(analysis, err);
}

bool analysis_run(struct analysis *analysis, struct trace_input *input, struct error *err)
{
	const struct options *opts = analysis->opts;
	analysis->profile.view = opts->common.view;
	if (tests_ranked_frames(opts)) {
		analysis->profile.view.no_line = false;
		analysis->profile.view.with_opcode = true;
	}
	analysis->profile.weight_kind = opts->common.weight;
	analysis->tail = (struct last_samples){.limit = opts->rows[SECTION_TAIL],
	                                       .max_depth = opts->last_depth};

	for (const struct sample *sample; (sample = trace_input_next(input));) {
		if (!add_sample(analysis, sample, err)) {
			trace_input_abandon(input, err);
			break;
		}
	}
	if (!rank_batch(analysis, err) ||
	    (!trace_input_failed(input) && !profile_check(&analysis->profile, err)))
		return false;
	for (size_t section = 0; section < ARRAY_LENGTH(analysis->rankings); section++)
		ranking_keep_top(&analysis->rankings[section], opts->rows[section]);
	return true;
}

void analysis_warn(const struct analysis *analysis)
{
	const struct options *opts = analysis->opts;
	profile_warn_if_unmatched(opts->common.view.hide, "--hide");
	if (opts->group_by && analysis->group_values.count == 0) {
		const struct str key = str_from(opts->group_by);
		key_list_warn(&analysis->other_keys, "--group-by", &key, 1);
	}
	if (opts->common.view.with_opcode && analysis->profile.matched > 0 &&
	    !profile_has_opcodes(&analysis->profile))
		message_warn(
			"--with-opcode: no frame has one; record with php-stackwalk --opcodes");
}

struct str analysis_placeholder(enum section section)
{
	if (section == SECTION_GROUPS)
		return STR("<none>");
	return section == SECTION_CALLERS ? STR("<root>") : STR("<leaf>");
}

void analysis_free(struct analysis *analysis)
{
	profile_free(&analysis->profile);
	for (size_t section = 0; section < ARRAY_LENGTH(analysis->rankings); section++)
		ranking_free(&analysis->rankings[section]);
	string_table_free(&analysis->group_values);
	free(analysis->shown_ids);
	key_list_free(&analysis->other_keys);
	last_samples_free(&analysis->tail);
	buffer_free(&analysis->scratch);
}
