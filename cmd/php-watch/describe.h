// Makes an event from what a monitor has just read.
#pragma once

#include "cmd/php-watch/event.h"
#include "cmd/php-watch/monitor.h"

// A bit for each trigger, in the order of the command line.
typedef uint64_t trigger_set;

static inline trigger_set trigger_bit(size_t index)
{
	return UINT64_C(1) << index;
}

// Reads nothing more. An exit names its triggers without their values.
struct watch_event *describe_triggers(const struct monitor *monitor, enum event_kind kind,
                                      trigger_set triggers);

// Adds the memory figures, URI, route, state and call, and the stack if the event's actions ask for
// it.
void describe_process(struct monitor *monitor, struct watch_event *event);
