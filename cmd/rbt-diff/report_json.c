#include "cmd/rbt-diff/report.h"
#include "libcommon/base/json_writer.h"

enum {
	DECIMALS = 9,
};

static void add_side(struct json_writer *json, const char *key, const struct profile *profile)
{
	jsonw_open_object(json, key);
	jsonw_uint(json, "samples", profile->samples);
	jsonw_uint(json, "matched", profile->matched);
	jsonw_uint(json, "duration_us", profile->is_of_calls ? 0 : profile->weight);
	jsonw_string(json, "clock", buffer_str(&profile->clock));
	jsonw_close_object(json);
}

static void add_rows(struct json_writer *json, const char *key, const struct profile_diff *diff,
                     enum measure measure, size_t top)
{
	jsonw_open_array(json, key);
	for (size_t i = 0; i < MIN(top, diff->row_count[measure]); i++) {
		const struct profile_diff_row *row = &diff->rows[measure][i];
		const struct change change = row->by[measure];
		jsonw_open_object(json, NULL);
		jsonw_string(json, "function", row->function);
		jsonw_fixed(json, "before_share", change.before_share, DECIMALS);
		jsonw_fixed(json, "after_share", change.after_share, DECIMALS);
		jsonw_fixed(json, "noise", change.noise, DECIMALS);
		jsonw_bool(json, "significant", change_is_significant(change));
		if (profile_diff_is_of_calls(diff)) {
			jsonw_uint(json, "before_calls", change.before_calls);
			jsonw_uint(json, "after_calls", change.after_calls);
		}
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}

void report_add_json(struct buffer *out, const struct profile_diff *diff, size_t top)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	add_side(&json, "before", diff->before.profile);
	add_side(&json, "after", diff->after.profile);
	add_rows(&json, "rows", diff, MEASURE_TOTAL, top);
	add_rows(&json, "self_rows", diff, MEASURE_SELF, top);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}
