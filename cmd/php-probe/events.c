#include "cmd/php-probe/events.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/display.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/base/scan.h"

static const struct probe_info *info_of(const struct probe_event *event)
{
	return &probe_infos[event->record->head.probe];
}

struct probe_event event_from_record(const struct event_record *record, pid_t pid, int64_t time_ns)
{
	struct probe_event event = {.record = record, .time_ns = time_ns, .pid = pid};
	const char *const *arguments = info_of(&event)->arguments;
	const char *text = record->texts;
	for (size_t i = 0; arguments[i]; i++) {
		if (probe_argument_is_text(arguments[i]) && record->values[i] >= 0) {
			event.texts[i] = (struct str){text, (size_t)record->values[i]};
			text += record->values[i];
		}
	}
	// A query string can hold a token or a password.
	struct str *uri = &event.texts[REQUEST_URI];
	if (PROBE_BIT(record->head.probe) & PROBES_OF_REQUESTS && uri->data)
		uri->len = scan_find(*uri, STR("?"));
	return event;
}

void event_add_callee(struct buffer *out, const struct probe_event *event)
{
	if (event->texts[CALLED_CLASS].len > 0) {
		buffer_add_str(out, event->texts[CALLED_CLASS]);
		buffer_add_str(out, STR("::"));
	}
	buffer_add_str(out, event->texts[CALLED_FUNCTION]);
}

static bool is_incomplete(const struct probe_event *event)
{
	const char *const *arguments = info_of(event)->arguments;
	for (size_t i = 0; arguments[i]; i++)
		if (probe_argument_is_text(arguments[i]) &&
		    (event->record->values[i] == TEXT_UNREADABLE ||
		     event->texts[i].len == MAX_TEXT - 1))
			return true;
	return false;
}

static bool is_bare(struct str text)
{
	for (size_t i = 0; i < text.len; i++) {
		const unsigned char byte = (unsigned char)text.data[i];
		if (byte <= ' ' || byte > '~' || byte == '"')
			return false;
	}
	return text.len > 0;
}

static void add_value(struct buffer *out, struct str text)
{
	if (is_bare(text)) {
		buffer_add_str(out, text);
		return;
	}
	AUTO(buffer_free) struct buffer quoted = {0};
	jsonw_string(&(struct json_writer){.out = &quoted}, NULL, text);
	display_add(out, buffer_str(&quoted));
}

static void add_time(struct buffer *out, int64_t time_ns)
{
	static time_t known_second;
	static struct tm local;
	const time_t second = time_ns / NS_PER_SECOND;
	if (second != known_second)
		localtime_r(&second, &local);
	known_second = second;
	buffer_printf(out, "%02d:%02d:%02d.%06d ", local.tm_hour, local.tm_min, local.tm_sec,
	              (int)(time_ns % NS_PER_SECOND / NS_PER_US));
}

void event_add_text(struct buffer *out, const struct probe_event *event)
{
	const struct probe_info *info = info_of(event);
	add_time(out, event->time_ns);
	buffer_add_int(out, event->pid);
	if (event->record->head.tid) {
		buffer_add_char(out, '/');
		buffer_add_uint(out, event->record->head.tid);
	}
	buffer_add_char(out, ' ');
	buffer_add_str(out, str_from(info->name));
	for (size_t i = 0; info->arguments[i]; i++) {
		const bool is_text = probe_argument_is_text(info->arguments[i]);
		if (is_text && event->texts[i].len == 0)
			continue;
		buffer_add_char(out, ' ');
		buffer_add_str(out, str_from(info->arguments[i]));
		buffer_add_char(out, '=');
		if (is_text)
			add_value(out, event->texts[i]);
		else
			buffer_add_int(out, event->record->values[i]);
	}
	buffer_add_str(out, is_incomplete(event) ? STR(" incomplete=true\n") : STR("\n"));
}

void event_add_json(struct buffer *out, const struct probe_event *event)
{
	const struct probe_info *info = info_of(event);
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_int(&json, "time_us", event->time_ns / NS_PER_US);
	jsonw_int(&json, "pid", event->pid);
	if (event->record->head.tid)
		jsonw_uint(&json, "tid", event->record->head.tid);
	jsonw_string(&json, "probe", str_from(info->name));
	for (size_t i = 0; info->arguments[i]; i++) {
		if (!probe_argument_is_text(info->arguments[i]))
			jsonw_int(&json, info->arguments[i], event->record->values[i]);
		else if (event->texts[i].data)
			jsonw_string(&json, info->arguments[i], event->texts[i]);
		else
			jsonw_null(&json, info->arguments[i]);
	}
	if (is_incomplete(event))
		jsonw_bool(&json, "incomplete", true);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}

void event_add_detached(struct buffer *out, pid_t pid, bool is_json)
{
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	if (!is_json) {
		add_time(out, now_ns);
		buffer_printf(out, "%d detached partial=true\n", pid);
		return;
	}
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_int(&json, "time_us", now_ns / NS_PER_US);
	jsonw_int(&json, "pid", pid);
	jsonw_string(&json, "probe", STR("detached"));
	jsonw_bool(&json, "partial", true);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}
