// What probe.bpf.c and php-probe say to each other, beyond what every BPF program says.
#pragma once

#include "libcommon/kernel/records.h"

enum probe {
	PROBE_REQUEST_STARTUP,
	PROBE_REQUEST_SHUTDOWN,
	PROBE_COMPILE_FILE_ENTRY,
	PROBE_COMPILE_FILE_RETURN,
	PROBE_FUNCTION_ENTRY,
	PROBE_FUNCTION_RETURN,
	PROBE_EXECUTE_ENTRY,
	PROBE_EXECUTE_RETURN,
	PROBE_EXCEPTION_THROWN,
	PROBE_EXCEPTION_CAUGHT,
	PROBE_ERROR,
	PROBE_COUNT,
	// Not one of PHP's, but the C function through which a fatal error leaves all calls.
	PROBE_BAILOUT = PROBE_COUNT,
};

// Of function-entry and function-return.
enum call_argument {
	CALLED_FUNCTION,
	CALLED_FILE,
	CALLED_LINE,
	CALLED_CLASS,
};

// Of request-startup and request-shutdown.
enum request_argument {
	REQUEST_FILE,
	REQUEST_URI,
};

enum {
	TEXT_ABSENT = -1,
	TEXT_UNREADABLE = -2,
};

struct event_record {
	struct record_head head;
	// A number, or the length of a text. One of MAX_TEXT - 1 bytes may have been cut.
	__s64 values[MAX_ARGUMENTS];
	char texts[MAX_ARGUMENTS * MAX_TEXT];
};

// One function in one thread. Time and memory run while any call of it is open, so that calls
// which overlap, by recursion or in fibers, add them once.
struct call_totals {
	__u64 calls;
	__u64 total_ns;
	__s64 memory_delta;
	__u64 opened_ns;
	__s64 opened_memory;
	__u32 open_calls;
	__u32 lacks_memory;
};
