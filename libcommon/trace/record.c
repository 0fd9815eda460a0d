#include "libcommon/trace/record.h"

_Static_assert(RECORD_NUMBER_COUNT <= 32, "known_numbers has a bit for each");

static const char *const kind_names[RECORD_KIND_COUNT] = {
	[RECORD_REQUEST] = "request", [RECORD_CALLS] = "calls", [RECORD_EXCEPTION] = "exception",
	[RECORD_EXIT] = "exit",       [RECORD_SETUP] = "setup", [RECORD_POOL] = "pool",
	[RECORD_GAP] = "gap",
};

static const char *const number_names[RECORD_NUMBER_COUNT] = {
	[RECORD_DURATION_US] = "duration_us",
	[RECORD_CPU_US] = "cpu_us",
	[RECORD_PEAK_BYTES] = "peak_bytes",
	[RECORD_STATUS] = "status",
	[RECORD_IS_EXACT] = "exact",
	[RECORD_COUNT] = "count",
	[RECORD_LINE] = "line",
	[RECORD_SPAN_US] = "span_us",
	[RECORD_SIGNAL] = "signal",
	[RECORD_BUSY_WORKERS] = "busy_workers",
	[RECORD_MAX_WORKERS] = "max_workers",
	[RECORD_QUEUE] = "queue",
	[RECORD_REQUESTS] = "requests",
	[RECORD_QUOTA_US] = "quota_us",
	[RECORD_THROTTLED_US] = "throttled_us",
	[RECORD_HAS_COROUTINES] = "coroutines",
};

static const char *const text_names[RECORD_TEXT_COUNT] = {
	[RECORD_FILE] = "file",      [RECORD_FUNCTION] = "function", [RECORD_CLASS] = "class",
	[RECORD_POOL_NAME] = "pool", [RECORD_SAPI] = "sapi",         [RECORD_OPCACHE] = "opcache",
	[RECORD_XDEBUG] = "xdebug",
};

struct str record_kind_name(enum record_kind kind)
{
	return str_from(kind_names[kind]);
}

struct str record_number_name(enum record_number number)
{
	return str_from(number_names[number]);
}

struct str record_text_name(enum record_text text)
{
	return str_from(text_names[text]);
}
