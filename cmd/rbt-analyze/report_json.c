#include "cmd/rbt-analyze/report.h"

#include "formats/text/sample_json.h"

static void add_subject(struct json *json, const struct analysis *analysis, enum section section,
                        uint32_t id)
{
	if (section == SECTION_GROUPS) {
		if (id == RANKING_NONE)
			json_null(json, "value");
		else
			json_string(json, "value", analysis->group_values.by_id[id]);
		return;
	}
	const struct frame none = {.function = analysis_placeholder(section),
	                           .line = FRAME_NO_LINE};
	sample_json_add_frame(json, id == RANKING_NONE ? &none : analysis->profile.frames.by_id[id],
	                      !analysis->opts->common.view.no_line);
}

static void add_ranking(struct json *json, const struct analysis *analysis, enum section section)
{
	const struct ranking *ranking = &analysis->rankings[section];
	json_open_array(json, section_name(section));
	for (size_t i = 0; i < ranking->count; i++) {
		json_open_object(json, NULL);
		add_subject(json, analysis, section, ranking->rows[i].id);
		json_uint(json, "count", ranking->rows[i].count);
		json_uint(json, "weight", ranking->rows[i].weight);
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_tail(struct json *json, const struct analysis *analysis)
{
	size_t count;
	AUTO(free) const struct tail_sample **samples = tail_list(&analysis->tail, &count);
	json_open_array(json, section_name(SECTION_TAIL));
	for (size_t i = 0; i < count; i++)
		sample_json_add(json, &samples[i]->sample, !analysis->opts->common.view.no_line);
	json_close_array(json);
}

void report_json(const struct analysis *analysis, struct buffer *out)
{
	const struct profile *profile = &analysis->profile;
	struct json json = {.out = out};
	json_open_object(&json, NULL);
	json_uint(&json, "samples", profile->samples);
	json_uint(&json, "matched", profile->matched);
	json_uint(&json, "period_us", profile->period_us);
	json_string(&json, "clock",
	            profile->samples > 0 ? buffer_str(&profile->clock) : STR("wall"));
	json_fixed(&json, "duration_us", profile->duration_us, 0);
	json_uint(&json, "weight", profile->weight);
	json_string(&json, "weight_unit",
	            profile->weight_kind == WEIGHT_MEMORY ? STR("bytes") : STR("microseconds"));
	for (enum section section = 0; section < SECTION_TAIL; section++)
		add_ranking(&json, analysis, section);
	add_tail(&json, analysis);
	json_close_object(&json);
	buffer_add_char(out, '\n');
}
