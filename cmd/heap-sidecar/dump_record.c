#include "cmd/heap-sidecar/dump_record.h"

#include <inttypes.h>
#include <time.h>

#include "libcommon/base/json_writer.h"
#include "libcommon/base/scan.h"

enum {
	MAX_CALLS = 256,
	MAX_NAME = 1024,
	MAX_TRACE_BYTES = 48 * 1024,
};

static void add_cut(struct buffer *out, struct str text)
{
	buffer_add(out, text.data, MIN(text.len, MAX_NAME));
}

static void add_trace(struct json_writer *json, const char *key, const struct heap_summary *summary)
{
	AUTO(buffer_free) struct buffer text = {0};
	jsonw_open_array(json, key);
	const size_t start = json->out->len;
	for (size_t i = 0; i < summary->call_count; i++) {
		if (i == MAX_CALLS || json->out->len - start > MAX_TRACE_BYTES) {
			jsonw_string(json, NULL, STR("<elided> <elided>:-1"));
			break;
		}
		const struct heap_call *call = &summary->calls[i];
		text.len = 0;
		add_cut(&text, call->function);
		buffer_add_char(&text, ' ');
		add_cut(&text, call->file);
		buffer_printf(&text, ":%" PRId64, call->line);
		jsonw_string(json, NULL, buffer_str(&text));
	}
	jsonw_close_array(json);
}

static void add_memory_stats(struct json_writer *json, const struct dump_record *record)
{
	const struct heap_summary *summary = &record->summary;
	jsonw_open_object(json, "memory_stats");
	jsonw_uint(json, "memory_usage", summary->memory_get_usage);
	jsonw_uint(json, "memory_real_usage", summary->real_bytes);
	jsonw_uint(json, "memory_peak_usage", summary->peak_bytes);
	jsonw_int(json, "memory_limit",
	          summary->memory_limit ? (int64_t)summary->memory_limit : -1);
	jsonw_uint(json, "rss", record->facts->rss_bytes);
	jsonw_close_object(json);
}

void dump_record_add_reply(struct buffer *out, const struct dump_record *record)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_int(&json, "protocol_version", PROTOCOL_VERSION);
	jsonw_string(&json, "status", STR("ok"));
	jsonw_string(&json, "path", record->path);
	jsonw_uint(&json, "bytes", record->bytes);
	add_trace(&json, "trace", &record->summary);
	add_memory_stats(&json, record);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}

void dump_record_add_meta(struct buffer *out, const struct dump_record *record)
{
	const struct heap_summary *summary = &record->summary;
	const time_t seconds = (time_t)record->facts->captured_at;
	struct tm utc = {0};
	gmtime_r(&seconds, &utc);
	char date[64] = "";
	strftime(date, sizeof(date), "%FT%T+00:00", &utc);

	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_uint(&json, "pid", record->facts->pid);
	jsonw_uint(&json, "uid", record->uid);
	jsonw_string(&json, "timestamp", str_from(date));
	jsonw_string(&json, "trigger",
	             summary->limit_file.len ? STR("memory_limit") : STR("request"));
	jsonw_string(&json, "php_version", str_from(record->facts->php_version));
	add_memory_stats(&json, record);
	add_trace(&json, "call_trace", summary);
	if (record->request->label.len)
		jsonw_string(&json, "label", record->request->label);
	else
		jsonw_null(&json, "label");
	jsonw_number(&json, "metadata", record->metadata);
	if (summary->limit_file.len) {
		jsonw_string(&json, "memory_limit_error_file", summary->limit_file);
		jsonw_uint(&json, "memory_limit_error_line", summary->limit_line);
		jsonw_string(&json, "memory_limit_error_stack", summary->limit_stack);
	}
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}

void dump_record_name_meta(struct buffer *out, struct str dump_name)
{
	buffer_add(out, dump_name.data, dump_name.len - strlen(DUMP_SUFFIX));
	buffer_add_str(out, STR(".meta.json"));
}

// The rest of the file holds the client's own text, which must have no say in this.
bool dump_record_parse_owner(struct str start, struct record_owner *owner)
{
	return scan_prefix(&start, STR("{\"pid\":")) && scan_number(&start, &owner->pid) &&
	       scan_prefix(&start, STR(",\"uid\":")) && scan_number(&start, &owner->uid);
}
