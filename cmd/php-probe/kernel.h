// What the programs in probe.bpf.c and the command say to each other.
#pragma once

#include <linux/types.h>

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
	// The rest are not PHP's, but the starts of C functions.
	PROBE_BAILOUT = PROBE_COUNT, // through which a fatal error leaves all calls
	PROBE_SET_TIMEOUT,           // which starts the clock of max_execution_time
	PROBE_MODULE_STARTUP,        // which a process meets again only if it runs PHP anew
};

// Of function-entry and function-return.
enum call_argument {
	CALL_FUNCTION,
	CALL_FILE,
	CALL_LINE,
	CALL_CLASS,
};

// Of request-startup and request-shutdown.
enum request_argument {
	REQUEST_FILE,
	REQUEST_URI,
};

enum {
	MAX_ARGUMENTS = 5,
	MAX_TEXT = 4096, // with its NUL
	MAX_FRAMES = 1024,
	MAX_THREADS = 1 << 14,
	MAX_CALL_TOTALS = 1 << 20,
	MAX_OPEN_CALLS = 1 << 18,
	// From the top, a cookie has the id of an attachment, the pid as we see it, and the number
	// of a site.
	COOKIE_PID_BITS = 22,
	COOKIE_SITE_BITS = 12,
	MAX_SITES = 1 << COOKIE_SITE_BITS,
};

// What runs PHP.
enum sapi {
	SAPI_OTHER,
	SAPI_CLI,
	SAPI_CGI,
	SAPI_FPM,
	SAPI_APACHE,
};

enum operand_kind {
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY,
};

struct operand {
	__s64 value; // the constant, or the displacement from the register
	__u16 register_offset;
	__u8 kind;
	__u8 size;
	__u8 is_text;
};

// The offsets of the same names in layout.h.
#define SITE_OFFSETS(OFFSET)               \
	OFFSET(eg_vm_stack)                \
	OFFSET(eg_current_execute_data)    \
	OFFSET(eg_opline_before_exception) \
	OFFSET(eg_exception_op)            \
	OFFSET(eg_exception_handlers)      \
	OFFSET(ex_opline)                  \
	OFFSET(ex_func)                    \
	OFFSET(ex_prev)                    \
	OFFSET(ex_this)                    \
	OFFSET(fn_filename)                \
	OFFSET(fn_line_start)              \
	OFFSET(acc_closure)                \
	OFFSET(ce_name)                    \
	OFFSET(ce_line_start)              \
	OFFSET(generator_execute_data)     \
	OFFSET(generator_parent)           \
	OFFSET(generator_placeholder)

// A place in a file where a probe fires.
struct probe_site {
	struct operand arguments[MAX_ARGUMENTS];
	// From the site to executor_globals, which is the same in every process. With 0, there are
	// no offsets either, and the arguments are all that is known.
	__s64 globals_distance;
	__s64 sapi_globals_distance; // likewise; 0 in a thread-safe PHP
	__u32 sapi;
	__u32 probe;
#define DECLARE_OFFSET(name) __u32 name;
	SITE_OFFSETS(DECLARE_OFFSET)
#undef DECLARE_OFFSET
};

enum loss {
	LOSS_BUFFER_FULL,
	LOSS_TABLE_FULL,
	LOSS_TOO_DEEP,
	LOSS_LONG_NAME,
	LOSS_UNREADABLE,
	LOSS_COUNT,
};

// The programs' only variable.
struct control {
	__u64 seed;
	__u64 is_stopped;
	__u64 probes; // a bit for each whose events are wanted
	// What the probes may add to a request for each second of its limit. 0 is any amount.
	__u64 allowed_ns_per_second;
	__u64 generation; // when this changes, every name is sent again before its next use
	__u64 losses[LOSS_COUNT];
};

enum notice_kind {
	NOTICE_TOO_COSTLY, // its probes record no more, but cost until they are removed
	NOTICE_RESTARTING, // it has been sent SIGSTOP
};

// Asks for a process's probes to be removed. These have a buffer of their own, which a stalled
// output cannot fill.
struct notice {
	__u32 kind;
	__u32 attachment_id;
	__u32 pid;
	__u32 limit_seconds;
};

enum record_kind {
	RECORD_EVENT,
	RECORD_NAME,
	RECORD_STACK,
};

struct record_head {
	__u64 time_ns; // monotonic
	__u32 kind;
	__u32 attachment_id;
	__u32 pid;
	__u32 tid; // 0 for a process's first thread
	__u32 probe;
	__u32 generation;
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

enum name_kind {
	NAME_FUNCTION,
	NAME_CLOSURE,
	NAME_TOP_LEVEL,
	NAME_INTERNAL,
};

// Comes before the first use of its id, which is a hash of the rest.
struct name_record {
	struct record_head head;
	__u64 id;
	__u32 kind;
	__u32 line;
	__u32 has_anonymous_class;
	__u32 class_line;             // of such a class, or 0
	char texts[3 * MAX_TEXT + 8]; // class, function and file, each with a NUL
};

struct stack_entry {
	__u64 name;
	__u32 line;
	__u32 is_delegating; // a run of generators in `yield from` is listed outermost first
};

struct stack_record {
	struct record_head head;
	struct stack_entry entries[MAX_FRAMES]; // innermost first
};

// The key of every table that has rows for each thread.
struct thread_key {
	__u32 attachment_id;
	__u32 tid;
	__u64 item;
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
