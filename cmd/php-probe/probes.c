#include "cmd/php-probe/probes.h"

#include "libcommon/kernel/usdt.h"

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

static void add_site(void *context, struct usdt_note note)
{
	struct php_binary *binary = context;
	const probe_set named = probes_named(note.name);
	if (__builtin_popcount(named) != 1)
		return;
	struct probe_site site = {.probe = (uint32_t)__builtin_ctz(named)};
	const char *const *arguments = probe_infos[site.probe].arguments;
	for (size_t i = 0; arguments[i]; i++) {
		if (!usdt_parse_operand(&note.operands, &site.arguments[i]))
			binary->unreadable |= named;
		site.arguments[i].is_text = probe_argument_is_text(arguments[i]);
	}
	php_binary_add_site(binary, site, note.addr, note.semaphore);
}

void probes_find_sites(struct php_binary *binary)
{
	usdt_visit_notes(binary->elf, "php", add_site, binary);
	php_binary_add_site(binary, (struct probe_site){.probe = PROBE_BAILOUT},
	                    binary->bailout_addr, 0);
}

bool probes_check_binary(const struct php_binary *binary, probe_set wanted, struct error *err)
{
	const probe_set probes = binary->probes & PROBES_ALL;
	if (!(probes & wanted))
		return error_set(
			err,
			"%s has %s. Use a PHP that was configured with --enable-dtrace, as "
			"Debian's is up to 8.2 on amd64; or sample this one with php-stackwalk",
			binary->path, probes ? "none of those probes" : "no probes");
	const probe_set unreadable = binary->unreadable & wanted;
	return !unreadable ||
	       error_set(err,
	                 "%s keeps an argument of %s in a place that cannot be decoded. "
	                 "Choose other probes with --probe",
	                 binary->path, probe_infos[__builtin_ctz(unreadable)].name);
}
