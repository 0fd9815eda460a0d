// PHP's cycle collector: whether it is running, and which destructors it has called.
#pragma once

#include "libcommon/zend/interpreter.h"

// A copy of the start of its globals: four flags and the address of its buffer of roots.
struct collector_state {
	uint8_t bytes[16];
};

// The address of its globals, or 0 if none was found that can be trusted.
remote_addr collector_find(const struct interpreter *php);

// Of the byte of the state that is 0 unless it may be running.
uint32_t collector_active_offset(const struct layout *layout);

// False for a state of all zeros.
bool collector_is_running(const struct layout *layout, const struct collector_state *state);

// For an object whose destructor is on the stack while the collector runs: whether the collector
// called that, rather than being set off inside it. Makes one or two reads.
bool collector_is_destroying(const struct interpreter *php, const struct collector_state *state,
                             remote_addr object);

// What gc_status() gives.
struct collector_status {
	bool is_enabled;
	uint32_t runs;
	uint32_t collected;
	uint32_t roots;
	uint32_t threshold;
};

// From 7.3 on. False if its globals cannot be read, or make no sense.
bool collector_read_status(const struct interpreter *php, remote_addr globals,
                           struct collector_status *status);
