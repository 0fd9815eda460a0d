// What a BPF program and its loader say to each other. Both sides include this.
#pragma once

#include <linux/types.h>

// A program numbers its own probes from 0, below these. Both are the starts of C functions.
enum guard_probe {
	PROBE_SET_TIMEOUT = 30, // which starts the clock of max_execution_time
	PROBE_MODULE_STARTUP,   // which a process meets again only if it runs PHP anew
};

enum {
	MAX_ARGUMENTS = 5,
	MAX_TEXT = 4096, // with its NUL
	MAX_FRAMES = 1024,
	MAX_THREADS = 1 << 14,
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
#define PHP_OFFSETS(OFFSET)                \
	OFFSET(eg_vm_stack)                \
	OFFSET(eg_current_execute_data)    \
	OFFSET(eg_opline_before_exception) \
	OFFSET(eg_exception_op)            \
	OFFSET(eg_exception_handlers)      \
	OFFSET(ex_opline)                  \
	OFFSET(ex_func)                    \
	OFFSET(ex_prev)                    \
	OFFSET(ex_this)                    \
	OFFSET(call_code)                  \
	OFFSET(call_closure)               \
	OFFSET(call_generator)             \
	OFFSET(fn_module)                  \
	OFFSET(fn_op_count)                \
	OFFSET(fn_opcodes)                 \
	OFFSET(fn_filename)                \
	OFFSET(fn_line_start)              \
	OFFSET(acc_closure)                \
	OFFSET(ce_name)                    \
	OFFSET(ce_line_start)              \
	OFFSET(generator_execute_data)     \
	OFFSET(generator_parent)           \
	OFFSET(generator_placeholder)

struct php_offsets {
#define DECLARE_OFFSET(name) __u32 name;
	PHP_OFFSETS(DECLARE_OFFSET)
#undef DECLARE_OFFSET
};

// A place in a file where a probe fires.
struct probe_site {
	struct operand arguments[MAX_ARGUMENTS];
	// From the site to executor_globals, which is the same in every process. It is 0 in a
	// thread-safe PHP, and in one of an unknown version, which has no offsets either.
	__s64 globals_distance;
	__s64 sapi_globals_distance; // likewise; 0 in a thread-safe PHP
	__u32 sapi;
	__u32 probe;
	struct php_offsets offsets;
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

enum probe_record_kind {
	PROBE_RECORD_NAME,
	PROBE_RECORD_STACK,
	PROBE_RECORD_EVENT, // whose form is the program's own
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
