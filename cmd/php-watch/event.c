#include "cmd/php-watch/event.h"

#include <errno.h>

#include "cmd/php-watch/trace.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/display.h"
#include "libcommon/base/size_text.h"
#include "libcommon/heap/moment/moment.h"

static const char *const reason_names[] = {
	[SKIP_LIMIT] = "limit", [SKIP_DISK] = "disk",       [SKIP_BUSY] = "busy",
	[SKIP_ENDED] = "ended", [SKIP_STOPPED] = "stopped", [SKIP_FAILURE] = "failure",
};

const char *event_kind_name(enum event_kind kind)
{
	static const char *const names[] = {
		[EVENT_ENTER] = "enter", [EVENT_REPEAT] = "repeat", [EVENT_EXIT] = "exit"};
	return names[kind];
}

void event_skip(struct watch_event *event, enum action action, enum skip_reason reason,
                const char *message)
{
	struct skip *skip = &event->skips[action];
	event->actions &= ~action_bit(action);
	skip->reason = reason;
	skip->message.len = 0;
	buffer_add_str(&skip->message, str_from(message));
}

void event_fail(struct watch_event *event, enum action action, const struct error *cause)
{
	const int code = cause->code;
	const enum skip_reason reason = code == ENOSPC || code == EDQUOT || code == EFBIG
	                                        ? SKIP_DISK
	                                : code == EBUSY                   ? SKIP_BUSY
	                                : code == ETIME || code == EMFILE ? SKIP_LIMIT
	                                : code == ESRCH                   ? SKIP_ENDED
	                                : code == ECANCELED               ? SKIP_STOPPED
	                                                                  : SKIP_FAILURE;
	event_skip(event, action, reason, cause->message);
}

void event_skip_unfinished(struct watch_event *event, enum action action)
{
	event_skip(event, action, SKIP_STOPPED,
	           "php-watch was stopped while it waited for the disk");
}

bool event_awaits_trace(const struct watch_event *event)
{
	const enum trace_stage ended =
		event->ended_trace ? trace_outcome(event->ended_trace).stage : TRACE_CLOSED;
	return (event->trace && trace_outcome(event->trace).stage == TRACE_ORDERED) ||
	       ended == TRACE_ORDERED || ended == TRACE_OPEN;
}

void event_collect_traces(struct watch_event *event)
{
	if (event_awaits_trace(event))
		event_skip_unfinished(event, ACTION_TRACE);
	if (event->ended_trace) {
		const struct trace_outcome outcome = trace_outcome(event->ended_trace);
		if (outcome.failure)
			event_fail(event, ACTION_TRACE, outcome.failure);
		if (outcome.stage == TRACE_CLOSED)
			buffer_add_str(&event->ended_trace_path, outcome.path);
		event->trace_samples = outcome.sample_count;
		event->trace_losses = outcome.lost_count;
		trace_release(event->ended_trace);
	}
	if (event->trace) {
		const struct trace_outcome outcome = trace_outcome(event->trace);
		if (outcome.stage == TRACE_REFUSED)
			event_fail(event, ACTION_TRACE, outcome.failure);
		buffer_add_str(&event->trace_path, outcome.path);
		trace_release(event->trace);
	}
	event->trace = event->ended_trace = NULL;
}

static void add_memory(const struct watch_event *event, struct json_writer *json)
{
	jsonw_open_object(json, "memory");
	if (event->has_heap) {
		jsonw_uint(json, "usage", event->usage);
		jsonw_uint(json, "peak", event->peak);
		jsonw_uint(json, "real_usage", event->real_usage);
	}
	if (event->rss)
		jsonw_uint(json, "rss", event->rss);
	jsonw_close_object(json);
}

static void add_activity(const struct watch_event *event, struct json_writer *json)
{
	if (event->route.len > 0)
		jsonw_string(json, "route", buffer_str(&event->route));
	if (event->state != STATE_UNKNOWN)
		jsonw_string(json, "state", sample_state_name(event->state));
	if (event->call_kind == CALL_NONE)
		return;
	jsonw_open_object(json, "call");
	jsonw_string(json, "kind", call_kind_name(event->call_kind));
	jsonw_string(json, "target", buffer_str(&event->call_target));
	jsonw_close_object(json);
}

static void add_outcome(const struct watch_event *event, struct json_writer *json)
{
	jsonw_open_array(json, "actions");
	for (enum action action = 0; action < ACTION_COUNT; action++)
		if (action_is_in(event->actions, action))
			jsonw_string(json, NULL, str_from(action_name(action)));
	jsonw_close_array(json);

	jsonw_open_array(json, "skipped");
	for (enum action action = 0; action < ACTION_COUNT; action++) {
		const struct skip *skip = &event->skips[action];
		if (skip->reason == SKIP_NONE)
			continue;
		jsonw_open_object(json, NULL);
		jsonw_string(json, "action", str_from(action_name(action)));
		jsonw_string(json, "reason", str_from(reason_names[skip->reason]));
		jsonw_string(json, "message", buffer_str(&skip->message));
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}

static void add_files(const struct watch_event *event, struct json_writer *json)
{
	if (event->dump_path.len) {
		jsonw_string(json, "dump_path", buffer_str(&event->dump_path));
		jsonw_fixed(json, "pause_ms", (double)event->pause_ns / NS_PER_MS, 1);
	}
	if (event->trace_path.len)
		jsonw_string(json, "trace_path", buffer_str(&event->trace_path));
	if (event->ended_trace_path.len) {
		jsonw_open_object(json, "finished_trace");
		jsonw_string(json, "path", buffer_str(&event->ended_trace_path));
		jsonw_uint(json, "samples", event->trace_samples);
		if (event->trace_losses)
			jsonw_uint(json, "lost", event->trace_losses);
		jsonw_close_object(json);
	}
}

void event_add_json(const struct watch_event *event, struct buffer *out)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_string(&json, "event", str_from(event_kind_name(event->kind)));
	jsonw_fixed(&json, "time", (double)event->time_ns / NS_PER_SECOND, 3);
	jsonw_int(&json, "pid", event->pid);
	if (event->is_of_thread)
		jsonw_int(&json, "tid", event->tid);
	if (event->cause)
		jsonw_string(&json, "cause", str_from(event->cause));
	jsonw_number(&json, "triggers", buffer_str(&event->triggers_json));
	add_memory(event, &json);
	if (event->has_uri)
		jsonw_string(&json, "uri", buffer_str(&event->uri));
	add_activity(event, &json);
	add_outcome(event, &json);
	add_files(event, &json);
	if (event->stack_json.len)
		jsonw_number(&json, "stack", buffer_str(&event->stack_json));
	if (event->events_lost)
		jsonw_uint(&json, "events_lost", event->events_lost);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}

static void add_word(struct buffer *out, const char *label, const struct buffer *text)
{
	if (text->len == 0)
		return;
	buffer_add_str(out, str_from(label));
	display_add(out, buffer_str(text));
}

void event_add_call(const struct watch_event *event, struct buffer *out)
{
	if (event->call_kind != CALL_NONE)
		call_add_text(
			&(struct call){event->call_kind, .target = buffer_str(&event->call_target)},
			out);
}

void event_add_text(const struct watch_event *event, struct buffer *out)
{
	const time_t seconds = event->time_ns / NS_PER_SECOND;
	struct tm utc = {0};
	char stamp[32] = "";
	strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &utc));
	buffer_printf(out, "%s pid %d: %s", stamp, event->pid, event_kind_name(event->kind));
	add_word(out, " ", &event->trigger_names);
	if (event->has_heap)
		buffer_printf(out, ", usage %s, peak %s", size_text(event->usage).text,
		              size_text(event->peak).text);
	add_word(out, ", uri ", &event->uri);
	add_word(out, ", dump ", &event->dump_path);
	add_word(out, ", trace ", &event->trace_path);
	add_word(out, ", finished trace ", &event->ended_trace_path);
	for (enum action action = 0; action < ACTION_COUNT; action++)
		if (event->skips[action].reason != SKIP_NONE)
			buffer_printf(out, ", %s skipped (%s)", action_name(action),
			              reason_names[event->skips[action].reason]);
	add_word(out, ", route ", &event->route);
	if (event->state != STATE_UNKNOWN) {
		buffer_add_str(out, STR(", "));
		buffer_add_str(out, sample_state_name(event->state));
	}
	AUTO(buffer_free) struct buffer call = {0};
	event_add_call(event, &call);
	add_word(out, " in ", &call);
	buffer_add_char(out, '\n');
}

void event_free(struct watch_event *event)
{
	if (event->moment)
		moment_free(event->moment);
	struct buffer *const buffers[] = {
		&event->trigger_names,    &event->triggers_json,
		&event->stack_json,       &event->uri,
		&event->dump_path,        &event->trace_path,
		&event->ended_trace_path, &event->route,
		&event->call_target,
	};
	for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++)
		buffer_free(buffers[i]);
	for (enum action action = 0; action < ACTION_COUNT; action++)
		buffer_free(&event->skips[action].message);
	free(event);
}
