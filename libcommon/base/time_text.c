#include "libcommon/base/time_text.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/macros.h"
#include "libcommon/base/scan.h"

// Small enough that adding two cannot overflow.
#define MAX_US (INT64_MAX / 4)

struct time_unit {
	const char *name;
	int64_t us;
};

static bool scale(struct str number, int64_t unit_us, int64_t *us)
{
	uint64_t whole;
	if (!scan_number(&number, &whole) || whole >= (uint64_t)(MAX_US / unit_us) ||
	    (number.len > 0 && !scan_prefix(&number, STR("."))))
		return false;
	int64_t fraction_us = 0;
	for (size_t i = number.len; i-- > 0;) {
		if (!scan_is_digit(number.data[i]))
			return false;
		fraction_us = (fraction_us + unit_us * (number.data[i] - '0')) / 10;
	}
	*us = (int64_t)whole * unit_us + fraction_us;
	return true;
}

bool duration_parse(const char *text, int64_t *us)
{
	static const struct time_unit units[] = {
		{"", US_PER_SECOND},         {"ms", US_PER_SECOND / 1000},
		{"s", US_PER_SECOND},        {"m", 60 * US_PER_SECOND},
		{"h", 3600 * US_PER_SECOND}, {"d", 86400 * US_PER_SECOND},
	};
	const struct str number = {text, strspn(text, "0123456789.")};
	for (size_t i = 0; i < ARRAY_LENGTH(units); i++)
		if (strcmp(text + number.len, units[i].name) == 0)
			return scale(number, units[i].us, us);
	return false;
}

// Returns the rest of the text, or NULL.
static const char *parse_fields(const char *text, struct tm *date)
{
	static const char *const forms[] = {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F"};
	for (size_t i = 0; i < ARRAY_LENGTH(forms); i++) {
		*date = (struct tm){.tm_isdst = -1};
		const char *rest = strptime(text, forms[i], date);
		if (rest)
			return rest;
	}
	return NULL;
}

bool date_parse(const char *text, int64_t *us)
{
	if (text[0] == '@')
		return scale(str_from(text + 1), US_PER_SECOND, us);

	struct tm date;
	struct tm zone = {0};
	const char *rest = parse_fields(text, &date);
	const bool has_zone = rest && *rest;
	if (has_zone)
		rest = strptime(rest, "%z", &zone);
	if (!rest || *rest)
		return false;
	const int day = date.tm_mday;
	const int64_t seconds = has_zone ? timegm(&date) - zone.tm_gmtoff : mktime(&date);
	*us = seconds * US_PER_SECOND;
	// February 30 has been moved into March.
	return seconds >= 0 && date.tm_mday == day;
}
