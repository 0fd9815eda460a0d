#include "cmd/heap-mcp/revisions.h"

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

static const struct revision *find(struct str name)
{
	for (size_t i = 0; i < ARRAY_LENGTH(revisions); i++)
		if (str_equal(name, str_from(revisions[i].name)))
			return &revisions[i];
	return NULL;
}

const char *revision_for_handshake(struct str wanted)
{
	const struct revision *revision = find(wanted);
	if (!revision)
		revision = revisions;
	while (revision->kind != REVISION_HANDSHAKE)
		revision++;
	return revision->name;
}

struct str revision_named(const struct json_t *params)
{
	return document_text(document_member(document_member(params, "_meta"), VERSION_KEY));
}

static bool is_log_level(const struct json_t *value)
{
	for (size_t i = 0; i < ARRAY_LENGTH(log_levels); i++)
		if (str_equal(document_text(value), str_from(log_levels[i])))
			return true;
	return false;
}

bool revision_of_request(const struct json_t *params, enum revision_kind usual,
                         enum revision_kind *kind, struct error *err)
{
	const struct json_t *meta = document_member(params, "_meta");
	const struct json_t *version = document_member(meta, VERSION_KEY);
	const struct json_t *capabilities = document_member(meta, CAPABILITIES_KEY);
	*kind = version || capabilities ? REVISION_STATELESS : usual;
	if (*kind == REVISION_HANDSHAKE)
		return true;
	if (document_type(version) != DOCUMENT_TEXT)
		return rpc_refuse(err, RPC_INVALID_PARAMS,
		                  "params._meta needs " VERSION_KEY ", a string");

	// What else a request needs depends on its revision, so that is settled first.
	const struct revision *revision = find(document_text(version));
	if (!revision)
		return rpc_refuse(
			err, RPC_UNSUPPORTED_VERSION,
			"this version of the protocol is not supported; data.supported lists those that are");
	*kind = revision->kind;
	if (*kind == REVISION_HANDSHAKE)
		return true;
	if (document_type(capabilities) != DOCUMENT_OBJECT)
		return rpc_refuse(err, RPC_INVALID_PARAMS,
		                  "params._meta needs " CAPABILITIES_KEY
		                  ", an object that may be empty");
	const struct json_t *level = document_member(meta, LOG_LEVEL_KEY);
	return !level || is_log_level(level) ||
	       rpc_refuse(err, RPC_INVALID_PARAMS,
	                  LOG_LEVEL_KEY " must be a level such as info or error");
}

void revisions_add_list(struct json_writer *json, const char *key)
{
	jsonw_open_array(json, key);
	for (size_t i = 0; i < ARRAY_LENGTH(revisions); i++)
		jsonw_string(json, NULL, str_from(revisions[i].name));
	jsonw_close_array(json);
}
