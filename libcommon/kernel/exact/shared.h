// What program.bpf.c and its loader say to each other, beyond what every BPF program says.
#pragma once

#include "libcommon/kernel/mix.h"
#include "libcommon/kernel/records.h"
#include "libcommon/target/rules/program.h"

// See unused_clients.h. The table of their states has a last row for any whose calls were missed.
enum {
	MAX_CLIENTS = 8,
	MISSED_CLIENT = MAX_CLIENTS,
};

enum client_state {
	CLIENT_UNUSED,
	CLIENT_USED,
	CLIENT_PROBED,
};

// They are put in from the last to the first, so a request whose beginning was seen has them all.
enum exact_probe {
	PROBE_REQUEST_BEGIN,
	PROBE_CALL_BEGIN,
	PROBE_LOOK, // a built-in that is no call, but that frameworks use once they know the route
	PROBE_EXCEPTION,
	PROBE_REQUEST_CLOSING, // its script is over, and PHP still has its stack
	PROBE_CALL_END,
	PROBE_REQUEST_END,
	PROBE_CLIENT_SETUP, // of the first of those; each has its own
	EXACT_PROBE_COUNT = PROBE_CLIENT_SETUP + MAX_CLIENTS,
};

// Of one process, by the id of its attachment.
struct process_facts {
	struct rule_places places;
	__u64 status;                           // the address of the response's
	__u16 searched_words[RULE_MAX_OFFSETS]; // of the struct in which an offset is sought
	__u8 throws_zval;                       // rather than the object itself
};

// What names a prepared statement in a call, for a driver that keeps no text of it.
enum statement_key {
	KEY_NONE,
	KEY_OBJECT, // the method's own, or else the first argument
	KEY_RESULT,
	KEY_NAME, // the last argument but one, and the connection if that comes before it
};

// Of all the rows of a function, by its first binding.
struct function_role {
	__u8 has_call;
	__u8 has_request; // a route, a job or a request
	__u8 statement_key;
};

struct exact_rules {
	struct rule_program program;
	struct function_role roles[RULE_MAX_BINDINGS];
};

// A stack's hash begins as the control's seed.
static inline __attribute__((always_inline)) __u64 stack_hash_add(__u64 hash,
                                                                  const struct stack_entry *entry)
{
	return mix(hash, entry->name + entry->line);
}

// A record of kind PROBE_RECORD_EVENT begins with this.
enum event_kind {
	EVENT_REQUEST_BEGIN,
	EVENT_CALL_BEGIN,
	EVENT_LOOK,
	EVENT_EXCEPTION,
	EVENT_MEMBER,
	EVENT_CALL_END,
	EVENT_REQUEST_END,
};

struct event_head {
	struct record_head record;
	__u32 kind;
	__u32 has_lost; // some earlier event of this thread
};

// Any of the first four kinds.
struct sight_event {
	struct event_head head;
	__u64 frame;    // the innermost
	__u64 function; // of a call, the address of that frame's
	__u64 stack;    // a hash of its entries, which have come before; or 0
	union {
		__u64 statement;       // of a call, or 0
		__u64 class_name;      // of an exception: the id of a name
		struct {               // of a request
			__u32 is_late; // it began before the probes were in
			__u32 is_in_server;
		};
	};
	// What the machine has found.
	char found[sizeof(((struct rule_machine *)0)->found)];
};

// Before a call's end: one of the texts that a struct points to, in which an offset is sought.
struct member_event {
	struct event_head head;
	__u64 word;
	__u32 index;
	__u32 slot;
	char text[MAX_TEXT];
};

struct call_end_event {
	struct event_head head;
	__u64 frame;
	__u64 function;
	__u64 result; // with KEY_RESULT, the object; otherwise 0
};

struct request_end_event {
	struct event_head head;
	__s64 cpu_ns;     // negative if it is unknown
	__u64 peak_bytes; // or 0
	__u32 status;
};
