#include "cmd/rbt-diff/comparison.h"
#include "libcommon/base/json.h"

enum {
	DECIMALS = 9,
};

static void add_side(struct json *json, const char *key, const struct profile *profile)
{
	json_open_object(json, key);
	json_uint(json, "samples", profile->samples);
	json_uint(json, "matched", profile->matched);
	json_uint(json, "duration_us", profile_is_of_calls(profile) ? 0 : profile->weight);
	json_string(json, "clock", buffer_str(&profile->clock));
	json_close_object(json);
}

static void add_rows(struct json *json, const char *key, const struct comparison *comparison,
                     enum measure measure, size_t top)
{
	json_open_array(json, key);
	for (size_t i = 0; i < MIN(top, comparison->row_count[measure]); i++) {
		const struct comparison_row *row = &comparison->rows[measure][i];
		const struct change change = row->by[measure];
		json_open_object(json, NULL);
		json_string(json, "function", row->function);
		json_fixed(json, "before_share", change.before_share, DECIMALS);
		json_fixed(json, "after_share", change.after_share, DECIMALS);
		json_fixed(json, "noise", change.noise, DECIMALS);
		json_bool(json, "significant", change_is_significant(change));
		if (comparison_is_of_calls(comparison)) {
			json_uint(json, "before_calls", change.before_calls);
			json_uint(json, "after_calls", change.after_calls);
		}
		json_close_object(json);
	}
	json_close_array(json);
}

void comparison_add_json(struct buffer *out, const struct comparison *comparison, size_t top)
{
	struct json json = {.out = out};
	json_open_object(&json, NULL);
	add_side(&json, "before", comparison->before.profile);
	add_side(&json, "after", comparison->after.profile);
	add_rows(&json, "rows", comparison, MEASURE_TOTAL, top);
	add_rows(&json, "self_rows", comparison, MEASURE_SELF, top);
	json_close_object(&json);
	buffer_add_char(out, '\n');
}
