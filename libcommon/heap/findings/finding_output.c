#include "libcommon/heap/findings/findings.h"

enum {
	MARGIN = 8,
};

static const struct {
	const char *name;
	enum text_style style;
} severities[] = {
	[SEVERITY_HIGH] = {"high", STYLE_RED},
	[SEVERITY_MEDIUM] = {"medium", STYLE_YELLOW},
	[SEVERITY_LOW] = {"low", STYLE_PLAIN},
};

void finding_add_members(struct json *json, const struct finding *finding)
{
	json_string(json, "kind", str_from(finding->kind));
	json_string(json, "severity", str_from(severities[finding->severity].name));
	json_string(json, "summary", finding->summary);
	json_open_object(json, "facts");
	for (size_t i = 0; i < finding->fact_count; i++) {
		const struct fact *fact = &finding->facts[i];
		if (fact->is_text)
			json_string(json, fact->key, fact->text);
		else
			json_uint(json, fact->key, fact->number);
	}
	json_close_object(json);
	json_string(json, "hypothesis", finding->hypothesis);
	json_open_array(json, "next_checks");
	for (size_t i = 0; i < finding->check_count; i++)
		json_string(json, NULL, finding->next_checks[i]);
	json_close_array(json);
	json_uint(json, "impact_bytes", finding->impact_bytes);
	json_open_array(json, "merged_kinds");
	for (size_t i = 0; i < finding->merged_count; i++)
		json_string(json, NULL, str_from(finding->merged_kinds[i]));
	json_close_array(json);
}

void finding_add_json(struct json *json, const struct finding *finding)
{
	json_open_object(json, NULL);
	finding_add_members(json, finding);
	json_close_object(json);
}

void finding_add_text(struct text_page *page, const struct finding *finding, bool in_full)
{
	page_paragraph(page, severities[finding->severity].name,
	               severities[finding->severity].style, MARGIN, finding->summary);
	if (!in_full)
		return;
	page_paragraph(page, "  why", STYLE_FAINT, MARGIN, finding->hypothesis);
	for (size_t i = 0; i < finding->check_count; i++)
		page_paragraph(page, i == 0 ? "  next" : "", STYLE_FAINT, MARGIN,
		               finding->next_checks[i]);
}
