#include "libcommon/base/size_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "libcommon/base/macros.h"
#include "libcommon/base/scan.h"

static const char units[] = "KMGTPE";

static struct number_text signed_size(const char *sign, uint64_t bytes)
{
	struct number_text result;
	if (bytes < 1024) {
		snprintf(result.text, sizeof(result.text), "%s%" PRIu64 " B", sign, bytes);
		return result;
	}
	size_t unit = 0;
	double value = (double)bytes / 1024;
	for (; value >= 1023.95; unit++)
		value /= 1024;
	snprintf(result.text, sizeof(result.text), "%s%.1f %ciB", sign, value, units[unit]);
	return result;
}

static struct number_text signed_count(const char *sign, uint64_t count)
{
	char digits[24];
	const int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct number_text result = {0};
	char *end = stpcpy(result.text, sign);
	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return result;
}

static const char *sign_of(int64_t value)
{
	return value < 0 ? "-" : value > 0 ? "+" : "";
}

static uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

struct number_text size_text(uint64_t bytes)
{
	return signed_size("", bytes);
}

struct number_text size_change_text(int64_t bytes)
{
	return signed_size(sign_of(bytes), magnitude(bytes));
}

struct number_text count_text(uint64_t count)
{
	return signed_count("", count);
}

struct number_text count_change_text(int64_t count)
{
	return signed_count(sign_of(count), magnitude(count));
}

struct number_text share_text(uint64_t part, uint64_t whole)
{
	const double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	if (part > 0 && percent < 1)
		return (struct number_text){"<1%"};
	if (part < whole && percent > 99.5)
		return (struct number_text){">99%"};
	struct number_text result;
	snprintf(result.text, sizeof(result.text), "%.0f%%", percent);
	return result;
}

struct number_text microseconds_text(uint64_t us)
{
	struct number_text result;
	if (us < 1000)
		snprintf(result.text, sizeof(result.text), "%" PRIu64 " us", us);
	else if (us < 999950)
		snprintf(result.text, sizeof(result.text), "%.1f ms", (double)us / 1e3);
	else
		snprintf(result.text, sizeof(result.text), "%.2f s", (double)us / 1e6);
	return result;
}

// Returns 0 for what is not a unit.
static uint64_t unit_size(const char *text)
{
	if (!*text || strcasecmp(text, "B") == 0)
		return 1;
	const char *unit = strchr(units, *text & ~0x20);
	if (!unit || !*unit ||
	    (text[1] && strcasecmp(text + 1, "B") != 0 && strcasecmp(text + 1, "iB") != 0))
		return 0;
	return UINT64_C(1) << 10 * (unit - units + 1);
}

bool size_parse(const char *text, uint64_t *bytes)
{
	struct str rest = str_from(text);
	uint64_t whole;
	if (!scan_number(&rest, &whole))
		return false;
	double fraction = 0;
	if (scan_prefix(&rest, STR("."))) {
		if (!scan_is_digit(rest.data[0]))
			return false;
		for (double place = 10; scan_is_digit(rest.data[0]); rest = scan_skip(rest, 1)) {
			fraction += (rest.data[0] - '0') / place;
			place *= 10;
		}
	}
	const uint64_t unit = unit_size(rest.data);
	if (unit == 0 || whole >= INT64_MAX / unit)
		return false;
	*bytes = whole * unit + (uint64_t)(fraction * (double)unit);
	return true;
}
