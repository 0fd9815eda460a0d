#include "cmd/heap-sidecar/request.h"

#include <inttypes.h>
#include <jansson.h>

#define EXAMPLE "Send one line such as {\"command\":\"dump\"}"

// An absent member and a null one are the same.
static json_t *member(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);
	return json_is_null(value) ? NULL : value;
}

static bool take_text(const json_t *object, const char *key, struct str *text, struct error *err)
{
	const json_t *value = member(object, key);
	*text = (struct str){json_string_value(value), json_string_length(value)};
	return !value || json_is_string(value) || error_set(err, "\"%s\" must be a string", key);
}

static bool take_number(const json_t *object, const char *key, int64_t max, int64_t *number,
                        struct error *err)
{
	const json_t *value = member(object, key);
	*number = json_integer_value(value);
	return !value || (json_is_integer(value) && *number >= 0 && *number <= max) ||
	       error_set(err, "\"%s\" must be an integer from 0 to %" PRId64, key, max);
}

static bool take_limit_error(const json_t *object, struct limit_error *error, struct error *err)
{
	struct str file;
	int64_t line, requested;
	if (!take_text(object, "file", &file, err) ||
	    !take_number(object, "line", UINT32_MAX, &line, err) ||
	    !take_number(object, "requested_bytes", INT64_MAX, &requested, err))
		return false;
	if (file.len == 0)
		return true;
	if (file.len >= sizeof(error->file) || memchr(file.data, '\0', file.len))
		return error_set(err, "\"file\" must be a path of under %zu bytes",
		                 sizeof(error->file));
	memcpy(error->file, file.data, file.len);
	error->line = (uint32_t)line;
	error->requested_bytes = (uint64_t)requested;
	return true;
}

// PHP encodes an empty array as a list.
static bool take_metadata(const json_t *object, struct dump_request *request, struct error *err)
{
	json_t *value = member(object, "metadata");
	if (json_is_object(value))
		request->metadata = value;
	else if (value && (!json_is_array(value) || json_array_size(value) > 0))
		return error_set(err, "\"metadata\" must be an object");
	return true;
}

bool request_parse(struct str line, struct dump_request *request, struct error *err)
{
	*request = (struct dump_request){0};
	if (line.len >= REQUEST_MAX_BYTES)
		return error_set(err, "the request is longer than %d bytes. Send less metadata",
		                 REQUEST_MAX_BYTES);
	json_error_t fault;
	request->document = json_loadb(line.len ? line.data : "", line.len, JSON_ALLOW_NUL, &fault);
	const json_t *object = request->document;
	if (!object)
		return error_set(err, "the request is not JSON: %s. " EXAMPLE, fault.text);

	struct str command;
	int64_t tid;
	if (!take_text(object, "command", &command, err) || !str_equal(command, STR("dump")))
		return error_set(err, "the only command is \"dump\". " EXAMPLE);
	if (!take_number(object, "tid", INT32_MAX, &tid, err))
		return false;
	request->tid = (pid_t)tid;
	return take_text(object, "label", &request->label, err) &&
	       take_limit_error(object, &request->limit_error, err) &&
	       take_metadata(object, request, err);
}

void request_free(struct dump_request *request)
{
	json_decref(request->document);
	*request = (struct dump_request){0};
}
