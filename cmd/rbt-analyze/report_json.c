#include "cmd/rbt-analyze/report.h"

#include "formats/text/sample_json.h"

static void add_subject(struct json_writer *json, const struct analysis *analysis,
                        enum section section, uint32_t id)
{
	if (section == SECTION_GROUPS) {
		if (id == RANKING_NONE)
			jsonw_null(json, "value");
		else
			jsonw_string(json, "value", analysis->group_values.by_id[id]);
		return;
	}
	const struct frame none = {.function = analysis_placeholder(section),
	                           .line = FRAME_NO_LINE};
	sample_json_add_frame(json, id == RANKING_NONE ? &none : analysis->profile.frames.by_id[id],
	                      !analysis->opts->common.view.no_line);
}

static void add_ranking(struct json_writer *json, const struct analysis *analysis,
                        enum section section)
{
	const struct ranking *ranking = &analysis->rankings[section];
	jsonw_open_array(json, section_name(section));
	for (size_t i = 0; i < ranking->count; i++) {
		jsonw_open_object(json, NULL);
		add_subject(json, analysis, section, ranking->rows[i].id);
		jsonw_uint(json, "count", ranking->rows[i].amount.count);
		jsonw_uint(json, "weight", ranking->rows[i].amount.weight);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}

static void add_tail(struct json_writer *json, const struct analysis *analysis)
{
	size_t count;
	AUTO(free) const struct last_sample **samples = last_samples_list(&analysis->tail, &count);
	jsonw_open_array(json, section_name(SECTION_TAIL));
	for (size_t i = 0; i < count; i++)
		sample_json_add(json, &samples[i]->sample, !analysis->opts->common.view.no_line);
	jsonw_close_array(json);
}

void report_json(const struct analysis *analysis, struct buffer *out)
{
	const struct profile *profile = &analysis->profile;
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_uint(&json, "samples", profile->samples);
	jsonw_uint(&json, "matched", profile->matched);
	jsonw_uint(&json, "period_us", profile->period_us);
	jsonw_string(&json, "clock", profile_clock(profile));
	jsonw_fixed(&json, "duration_us", profile->is_of_bytes ? 0 : profile->duration_us, 0);
	jsonw_uint(&json, "weight", profile->weight);
	jsonw_string(&json, "weight_unit",
	             profile->is_of_bytes ? STR("bytes") : STR("microseconds"));
	for (enum section section = 0; section < SECTION_TAIL; section++)
		add_ranking(&json, analysis, section);
	add_tail(&json, analysis);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}
