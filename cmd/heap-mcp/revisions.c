#include "cmd/heap-mcp/revisions.h"

#include "libcommon/base/named.h"

#define VERSION_KEY META_PREFIX "protocolVersion"
#define CAPABILITIES_KEY META_PREFIX "clientCapabilities"
#define LOG_LEVEL_KEY META_PREFIX "logLevel"

// Newest first. Within a kind, what we use of the protocol is the same.
static const struct revision {
	const char *name;
	enum revision_kind kind;
} revisions[] = {
	{"2026-07-28", REVISION_STATELESS}, {"2025-11-25", REVISION_HANDSHAKE},
	{"2025-06-18", REVISION_HANDSHAKE}, {"2025-03-26", REVISION_HANDSHAKE},
	{"2024-11-05", REVISION_HANDSHAKE},
};

static const char *const log_levels[] = {
	"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency",
};

const char *revision_for_handshake(struct str wanted)
{
	const struct revision *revision = FIND_NAMED(revisions, wanted);
	if (!revision)
		revision = revisions;
	while (revision->kind != REVISION_HANDSHAKE)
		revision++;
	return revision->name;
}

struct str revision_named(const json_t *params)
{
	return str_of_json(json_object_get(json_object_get(params, "_meta"), VERSION_KEY));
}

bool revision_of_request(const json_t *params, enum revision_kind usual, enum revision_kind *kind,
                         struct error *err)
{
	const json_t *meta = json_object_get(params, "_meta");
	const json_t *version = json_object_get(meta, VERSION_KEY);
	const json_t *capabilities = json_object_get(meta, CAPABILITIES_KEY);
	*kind = version || capabilities ? REVISION_STATELESS : usual;
	if (*kind == REVISION_HANDSHAKE)
		return true;
	if (!json_is_string(version))
		return error_set_code(err, RPC_INVALID_PARAMS,
		                      "params._meta needs " VERSION_KEY ", a string");

	// What else a request needs depends on its revision, so that is settled first.
	const struct revision *revision = FIND_NAMED(revisions, str_of_json(version));
	if (!revision)
		return error_set_code(
			err, RPC_UNSUPPORTED_VERSION,
			"this version of the protocol is not supported; data.supported lists those that are");
	*kind = revision->kind;
	if (*kind == REVISION_HANDSHAKE)
		return true;
	if (!json_is_object(capabilities))
		return error_set_code(err, RPC_INVALID_PARAMS,
		                      "params._meta needs " CAPABILITIES_KEY
		                      ", an object that may be empty");
	const json_t *level = json_object_get(meta, LOG_LEVEL_KEY);
	return !level || FIND_NAMED(log_levels, str_of_json(level)) ||
	       error_set_code(err, RPC_INVALID_PARAMS,
	                      LOG_LEVEL_KEY " must be a level such as info or error");
}

void revisions_add_list(struct json_writer *json, const char *key)
{
	jsonw_open_array(json, key);
	for (size_t i = 0; i < ARRAY_LENGTH(revisions); i++)
		jsonw_string(json, NULL, str_from(revisions[i].name));
	jsonw_close_array(json);
}
