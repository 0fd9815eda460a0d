// An event as a line of text or JSON.
#pragma once

#include <sys/types.h>

#include "cmd/php-probe/probes.h"
#include "libcommon/base/buffer.h"

struct probe_event {
	const struct event_record *record;
	struct str texts[MAX_ARGUMENTS]; // with NULL data where there is none
	int64_t time_ns;                 // Unix time
	pid_t pid;
};

struct probe_event event_from_record(const struct event_record *record, pid_t pid, int64_t time_ns);

static inline bool event_is_call(const struct probe_event *event)
{
	return PROBE_BIT(event->record->head.probe) & PROBES_OF_CALLS;
}

// Of a call: the function with its class.
void event_add_callee(struct buffer *out, const struct probe_event *event);

void event_add_text(struct buffer *out, const struct probe_event *event);
void event_add_json(struct buffer *out, const struct probe_event *event);

// A line in the same form, which says that the process's later events are missing.
void event_add_detached(struct buffer *out, pid_t pid, bool is_json);
