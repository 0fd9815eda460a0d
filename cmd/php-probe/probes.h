// PHP's probes: their names, groups and arguments.
#pragma once

#include "cmd/php-probe/probe_records.h"
#include "libcommon/kernel/php_binary.h"

#define PROBES_ALL (PROBE_BIT(PROBE_COUNT) - 1)
#define PROBES_OF_CALLS (PROBE_BIT(PROBE_FUNCTION_ENTRY) | PROBE_BIT(PROBE_FUNCTION_RETURN))
#define PROBES_OF_REQUESTS (PROBE_BIT(PROBE_REQUEST_STARTUP) | PROBE_BIT(PROBE_REQUEST_SHUTDOWN))
#define PROBES_OF_EXECUTION (PROBE_BIT(PROBE_EXECUTE_ENTRY) | PROBE_BIT(PROBE_EXECUTE_RETURN))
// These fire without USE_ZEND_DTRACE.
#define PROBES_ALWAYS_ON \
	(PROBES_OF_REQUESTS | PROBE_BIT(PROBE_EXCEPTION_THROWN) | PROBE_BIT(PROBE_EXCEPTION_CAUGHT))

struct probe_info {
	const char *name;
	const char *group;
	const char *arguments[MAX_ARGUMENTS + 1]; // ends with NULL
};

extern const struct probe_info probe_infos[PROBE_COUNT];

static inline bool probe_argument_is_text(const char *argument)
{
	return strcmp(argument, "line") != 0;
}

// For a probe, a group or "all"; otherwise empty. Underscores may stand for a hyphen, as they do
// in an ELF note.
probe_set probes_named(struct str name);

find_sites_fn probes_find_sites;

// Fails, with the way out, unless it has some of those probes and all of these can be read.
bool probes_check_binary(const struct php_binary *binary, probe_set wanted, struct error *err);
