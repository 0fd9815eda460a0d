// What can be done about an event. A set of actions has a bit for each.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum action {
	ACTION_DUMP,
	ACTION_TRACE,
	ACTION_TRACE_ONCE,
	ACTION_STOP_TRACE,
	ACTION_LOG,
	ACTION_EXEC,
	ACTION_COUNT,
};

typedef uint32_t action_set;

static inline action_set action_bit(enum action action)
{
	return 1U << action;
}

static inline bool action_is_in(action_set set, enum action action)
{
	return set & action_bit(action);
}

static inline const char *action_name(enum action action)
{
	static const char *const names[ACTION_COUNT] = {
		[ACTION_DUMP] = "memory-dump",
		[ACTION_TRACE] = "trace",
		[ACTION_TRACE_ONCE] = "trace-once",
		[ACTION_STOP_TRACE] = "stop-trace",
		[ACTION_LOG] = "log",
		[ACTION_EXEC] = "exec",
	};
	return names[action];
}
