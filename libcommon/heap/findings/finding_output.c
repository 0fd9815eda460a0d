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

void finding_add_members(struct json_writer *json, const struct finding *finding)
{
	jsonw_string(json, "kind", str_from(finding->kind));
	jsonw_string(json, "severity", str_from(severities[finding->severity].name));
	jsonw_string(json, "summary", finding->summary);
	jsonw_open_object(json, "facts");
	for (size_t i = 0; i < finding->fact_count; i++) {
		const struct fact *fact = &finding->facts[i];
		if (fact->is_text)
			jsonw_string(json, fact->key, fact->text);
		else
			jsonw_uint(json, fact->key, fact->number);
	}
	jsonw_close_object(json);
	jsonw_string(json, "hypothesis", finding->hypothesis);
	jsonw_open_array(json, "next_checks");
	for (size_t i = 0; i < finding->check_count; i++)
		jsonw_string(json, NULL, finding->next_checks[i]);
	jsonw_close_array(json);
	jsonw_uint(json, "impact_bytes", finding->impact_bytes);
	jsonw_open_array(json, "merged_kinds");
	for (size_t i = 0; i < finding->merged_count; i++)
		jsonw_string(json, NULL, str_from(finding->merged_kinds[i]));
	jsonw_close_array(json);
}

void finding_add_json(struct json_writer *json, const struct finding *finding)
{
	jsonw_open_object(json, NULL);
	finding_add_members(json, finding);
	jsonw_close_object(json);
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
