#include "cmd/php-probe/probes.h"

const struct probe_info probe_infos[PROBE_COUNT] = {
	[PROBE_REQUEST_STARTUP] = {"request-startup", "requests", {"file", "uri", "method"}},
	[PROBE_REQUEST_SHUTDOWN] = {"request-shutdown", "requests", {"file", "uri", "method"}},
	[PROBE_COMPILE_FILE_ENTRY] = {"compile-file-entry", "compiles", {"path", "file"}},
	[PROBE_COMPILE_FILE_RETURN] = {"compile-file-return", "compiles", {"path", "file"}},
	[PROBE_FUNCTION_ENTRY] = {"function-entry",
                                  "calls",
                                  {"function", "file", "line", "class", "scope"}},
	[PROBE_FUNCTION_RETURN] = {"function-return",
                                   "calls",
                                   {"function", "file", "line", "class", "scope"}},
	[PROBE_EXECUTE_ENTRY] = {"execute-entry", "executes", {"file", "line"}},
	[PROBE_EXECUTE_RETURN] = {"execute-return", "executes", {"file", "line"}},
	[PROBE_EXCEPTION_THROWN] = {"exception-thrown", "exceptions", {"class"}},
	[PROBE_EXCEPTION_CAUGHT] = {"exception-caught", "exceptions", {"class"}},
	[PROBE_ERROR] = {"error", "errors", {"message", "file", "line"}},
};

static bool is_spelling_of(struct str given, const char *name)
{
	for (size_t i = 0; i < given.len; i++, name++) {
		if (*name == '-' && given.data[i] == '_')
			i += i + 1 < given.len && given.data[i + 1] == '_';
		else if (!*name || *name != given.data[i])
			return false;
	}
	return !*name;
}

probe_set probes_named(struct str name)
{
	probe_set probes = 0;
	for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
		if (is_spelling_of(name, probe_infos[probe].name) ||
		    is_spelling_of(name, probe_infos[probe].group) || is_spelling_of(name, "all"))
			probes |= PROBE_BIT(probe);
	return probes;
}
