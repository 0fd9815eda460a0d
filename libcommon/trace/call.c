#include "libcommon/trace/call.h"

struct str call_kind_name(enum call_kind kind)
{
	static const char *const names[CALL_KIND_COUNT] = {
		[CALL_NONE] = "",         [CALL_SQL] = "sql",         [CALL_HTTP] = "http",
		[CALL_CACHE] = "cache",   [CALL_FILE] = "file",       [CALL_LOCK] = "lock",
		[CALL_SLEEP] = "sleep",   [CALL_PROCESS] = "process", [CALL_DNS] = "dns",
		[CALL_SOCKET] = "socket",
	};
	return str_from(names[kind]);
}

enum call_kind call_kind_named(struct str name)
{
	for (enum call_kind kind = CALL_SQL; kind < CALL_KIND_COUNT; kind++)
		if (str_equal(name, call_kind_name(kind)))
			return kind;
	return CALL_NONE;
}

void call_add_text(const struct call *call, struct buffer *out)
{
	buffer_add_str(out, call_kind_name(call->kind));
	if (call->target.len > 0)
		buffer_add_char(out, ' ');
	buffer_add_str(out, call->target);
}
