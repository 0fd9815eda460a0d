#include "libcommon/cli/option_types.h"

#include <errno.h>
#include <inttypes.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/path_map.h"
#include "libcommon/base/pattern.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"

#define YEAR_NS (NS_PER_SECOND * 365 * 24 * 3600)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow field takes the first bytes");

static void store(const struct option_use *use, uint64_t value)
{
	memcpy(use->field, &value, MIN(use->row->at.size, sizeof(value)));
}

void option_refuse(const struct option_use *use, const char *what)
{
	cli_usage_error("%s needs %s, not '%s'", use->name, what, use->text);
}

void option_flag(const struct option_use *use)
{
	store(use, true);
}

void option_constant(const struct option_use *use)
{
	store(use, (uint64_t)use->row->constant);
}

void option_text(const struct option_use *use)
{
	if (use->row->min > 0 && !*use->text)
		cli_usage_error("%s needs a %s, and is empty", use->name, use->row->value);
	*(const char **)use->field = use->text;
}

int64_t option_parse_integer(const char *name, const char *text, int64_t min, int64_t max)
{
	char *end;
	errno = 0;
	const int64_t value = strtoll(text, &end, 10);
	if (!errno && end != text && !*end && value >= min && value <= max)
		return value;
	if (max == INT64_MAX)
		cli_usage_error("%s needs a whole number of %" PRId64 " or more, not '%s'", name,
		                min, text);
	cli_usage_error("%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name,
	                min, max, text);
}

void option_integer(const struct option_use *use)
{
	const struct option_row *row = use->row;
	const int64_t unit = row->constant ? row->constant : 1;
	const int64_t widest = row->at.size == sizeof(int64_t) ? INT64_MAX : INT32_MAX;
	const int64_t max = row->max ? row->max : widest / unit;
	store(use, (uint64_t)(unit *
	                      (use->text ? option_parse_integer(use->name, use->text, row->min, max)
	                                 : 1)));
}

void option_rows(const struct option_use *use)
{
	const size_t rows = (size_t)option_parse_integer(use->name, use->text, 0, INT32_MAX);
	store(use, rows ? rows : SIZE_MAX);
}

void option_size(const struct option_use *use)
{
	const uint64_t min = (uint64_t)use->row->min, max = (uint64_t)use->row->max;
	uint64_t bytes;
	if (size_parse(use->text, &bytes) && bytes >= min && (!max || bytes <= max)) {
		store(use, bytes);
		return;
	}
	struct error what = {0};
	error_set(&what, "a size such as 512K or 200M");
	if (max)
		error_append(&what, ", from %s to %s", size_text(min).text, size_text(max).text);
	else if (min)
		error_append(&what, ", of at least %s", size_text(min).text);
	option_refuse(use, what.message);
}

void option_duration(const struct option_use *use)
{
	const int64_t max_ns = use->row->max ? use->row->max : YEAR_NS;
	int64_t us;
	if (duration_parse(use->text, &us) && us <= max_ns / NS_PER_US &&
	    us * NS_PER_US >= use->row->min) {
		store(use, (uint64_t)(us * NS_PER_US));
		return;
	}
	struct error what = {0};
	error_set(&what, "a duration such as 500ms, 10s or 2m, %sof at most %s s",
	          use->row->min ? "above 0 and " : "",
	          count_text((uint64_t)(max_ns / NS_PER_SECOND)).text);
	option_refuse(use, what.message);
}

size_t option_parse_choice(const char *name, struct str word, const char *choices)
{
	struct error list = {0};
	struct str rest = str_from(choices);
	for (size_t i = 0; rest.len > 0; i++) {
		const struct str choice = scan_field(&rest, STR("|"));
		if (str_equal(word, choice))
			return i;
		error_append(&list, "%s%.*s",
		             i == 0     ? ""
		             : rest.len ? ", "
		                        : " or ",
		             (int)choice.len, choice.data);
	}
	cli_usage_error("%s takes %s, not '%.*s'", name, list.message, (int)word.len, word.data);
}

void option_choice(const struct option_use *use)
{
	store(use, option_parse_choice(use->name, str_from(use->text), use->row->value));
}

void option_pattern(const struct option_use *use)
{
	struct pattern **pattern = use->field;
	struct error err = {0};
	pattern_free(*pattern);
	*pattern = pattern_compile(use->text, &err);
	if (!*pattern)
		cli_usage_error("%s: %s", use->name, err.message);
}

void option_path_map(const struct option_use *use)
{
	if (!path_maps_add(use->field, use->text))
		option_refuse(use, "FROM=TO");
}
