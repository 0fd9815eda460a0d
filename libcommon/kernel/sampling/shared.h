// What the sampling programs and their loader share. Both sides include this.
//
// A thread has two clocks, each with ticks of its own. One advances while it is on a CPU, and a
// timer takes those samples. The other advances while it is off, when its stack cannot change:
// those samples are taken as it comes back, or from outside if it stays away for long.
#pragma once

#include "libcommon/kernel/mix.h"
#include "libcommon/target/rules/program.h"
#include "libcommon/target/scoreboard_abi.h"
#include "libcommon/zend/layout/abi.h"
#include "libcommon/zend/stack/instant.h"

// What exceeds these is read from outside.
enum {
	CAPTURE_MAX_NAME = 512, // with its NUL
	CAPTURE_MAX_FRAMES = 4096,
	CAPTURE_MAX_ENTRIES = 400, // a run of like frames takes one
	CAPTURE_MAX_REQUEST_PART = 4096,
	CAPTURE_MAX_C_STACK = 64 * 1024,
};

// Among a thread's registers.
enum {
#if defined(TARGET_aarch64) || defined(__aarch64__)
	STACK_POINTER_WORD = 31,
	PC_WORD = 32,
	REGISTER_WORDS_USED = 34,
	// The kernel keeps the first and the last of these after the others.
	FIRST_ARGUMENT_WORD = 34,
	SECOND_ARGUMENT_WORD = 1,
	SYSTEM_CALL_WORD = 35,
#else
	STACK_POINTER_WORD = 19,
	PC_WORD = 16,
	REGISTER_WORDS_USED = 21,
	FIRST_ARGUMENT_WORD = 14,
	SECOND_ARGUMENT_WORD = 13,
	SYSTEM_CALL_WORD = 15,
#endif
};

enum {
	SAMPLING_MAX_THREADS = 8192,
	// Our work is taken from the target, and is capped at a third of the time.
	SAMPLING_TIME_PER_WORK = 3,
	CAPTURE_REQUEST_PARTS = 4,
	C_PAGE_SIZE = 4096,
	MAX_SYSTEM_CALLS = 512,
};

// Fixed before the programs are loaded, so that the kernel drops the code that is not needed.
struct sampling_settings {
	__u64 period_ns;
	__u32 max_threads;
	__u8 by_cpu_time;
	__u8 with_request;
	__u8 with_memory;
	__u8 with_c_stack;
	__u8 with_variables; // which only the loader can find
	__u8 with_rules;
	__u8 descriptor_calls[MAX_SYSTEM_CALLS / 8]; // a bit for each that waits for one

	__u32 buffer_size; // of the records

	// Of the running kernel. The rest are offsets in its task_struct and its pid.
	__u8 has_registers_helper;
	__u32 registers_in_stack; // without that
	__u32 task_stack;
	__u32 task_state;
	__u32 task_cpu_time;
	__u32 task_tid;
	__u32 task_pid;
	__u32 pid_level;
	__u32 pid_numbers;
};

struct sampling_control {
	__u64 seed; // when this changes, so does every function's id, and each is sent again
	__u64 births;
	__u64 wakes_at_birth; // once
	// The loader's pid namespace.
	__u64 namespace;
	__u32 namespace_level;
	__u64 learnt_ns;       // when that was learnt, by the kernel's monotonic clock
	__u64 clock_offset_ns; // from that clock to the loader's
};

// The start of a call frame, in every PHP that has a layout.
struct frame_head {
	__u64 opline;
	__u64 unused[2];
	__u64 function;
	__u64 object;
	__u32 call_info;
};

// What the programs need of layout.h. A field's size is what bounds it for the verifier.
#define CAPTURE_LAYOUT(FIELD)                    \
	FIELD(__u32, call_top)                   \
	FIELD(__u32, acc_trampoline)             \
	FIELD(__u16, eg_current_execute_data)    \
	FIELD(__u16, eg_opline_before_exception) \
	FIELD(__u16, eg_exception_op)            \
	FIELD(__u16, fn_user_size)               \
	FIELD(__u16, ce_name)                    \
	FIELD(__u16, ce_line_start)              \
	FIELD(__u16, generator_execute_data)     \
	FIELD(__u16, generator_parent)           \
	FIELD(__u16, generator_placeholder)      \
	FIELD(__u8, ex_size)                     \
	FIELD(__u8, ex_prev)                     \
	FIELD(__u8, fn_flags)                    \
	FIELD(__u8, fn_name)                     \
	FIELD(__u8, fn_scope)                    \
	FIELD(__u8, fn_op_count)                 \
	FIELD(__u8, fn_opcodes)                  \
	FIELD(__u8, fn_filename)                 \
	FIELD(__u8, fn_line_start)               \
	FIELD(__u8, fn_module)                   \
	FIELD(__u8, op_yield_from)

struct capture_layout {
#define DECLARE_FIELD(type, name) type name;
	CAPTURE_LAYOUT(DECLARE_FIELD)
#undef DECLARE_FIELD
	// Marks of a function that may be freed before its request ends.
	__u32 passing_call_info;
	__u32 passing_flags;
	__u16 ce_trait_aliases; // 0 where an alias is the method's name
	__u8 coroutine_base_offset;
	__u8 gc_active;
	__u8 op_frameless_first;
	__u8 op_frameless_count;
};

// The clock that runs off the CPU has a tick at a random place in each period, so as not to keep
// step with a periodic workload.
struct off_clock {
	__u64 seed;
	__u64 period_ns;
	__u64 first_tick_ns;
};

static inline __u64 off_tick_ns(const struct off_clock *clock, __u64 tick)
{
	return tick ? tick * clock->period_ns + mix(clock->seed, tick) % clock->period_ns
	            : clock->first_tick_ns;
}

static inline __u64 off_ticks_before(const struct off_clock *clock, __u64 off_ns)
{
	const __u64 tick = off_ns / clock->period_ns;
	return tick + (off_tick_ns(clock, tick) < off_ns);
}

// A thread's row, in memory that both sides see.
struct sampled_row {
	// The programs write these. Times are monotonic.
	__u64 left_ns;    // when it left its CPU, or 0 while it is on one
	__u64 woke_ns;    // since when it has wanted one again, or 0
	__u64 arrived_ns; // on its CPU
	__u64 ran_ns;     // in all, until it last left
	__u64 charged_ns; // the same by the kernel's account, which leaves out a hypervisor's time
	__u64 charged_before_ns;
	__u64 run_ticks;
	__u64 rested_ns;      // when the work done so far has been paid for
	__u64 sent_request;   // whose parts the loader has, or will have
	__u64 found_request;  // likewise for what the rules' own row finds of it
	__u64 routed_request; // and for its route
	__u64 sent_progress;
	__u32 interrupts;
	__u8 has_ended;
	__u8 is_interrupted;      // by its timer, just now
	__u8 is_between_requests; // for sure, as it last left its CPU
	__u8 is_held;             // a thread of the loader is to displace it
	// Its registers, when it last left a CPU that it still wanted; otherwise zeros.
	__u64 pc;
	__u64 frame_register;
	__u64 op_register;

	// The loader writes these.
	__u64 start_ns;
	__u64 run_phase_ns; // added to the time that it has run, to give its ticks
	__u64 serial;       // of this use of the row
	struct off_clock off_clock;
	__u64 executor_globals;
	__u64 request_time; // these are addresses too, or 0
	__u64 frameless_functions;
	__u64 memory_usage;
	__u64 c_stack_end;
	__u64 progress;                             // in FPM's scoreboard
	__u64 request_parts[CAPTURE_REQUEST_PARTS]; // of pointers to C strings
	// If this is set, the first part is the URI that the client sent, in a FastCGI parameter.
	__u64 server_context;
	__u8 is_unreadable; // its layout does not fit ours
	__u32 max_frames;
	struct vm_places places;
	struct capture_layout layout;
	struct rule_places rule_places;
};

enum capture_kind {
	CAPTURE_FUNCTION,
	CAPTURE_PROGRESS,
	// These come before their sample.
	CAPTURE_REQUEST_PART,
	CAPTURE_FOUND_OF_REQUEST, // what the rules have; it holds until the next
	CAPTURE_FOUND_IN_FRAMES,
	CAPTURE_REGISTERS,
	CAPTURE_C_PAGE,
	CAPTURE_SAMPLE,
	CAPTURE_WAKE, // says nothing
};

struct capture_head {
	__u32 kind;
	__u32 row;
	__u64 serial;
};

enum function_text {
	TEXT_NAME,
	TEXT_CLASS,
	TEXT_FILE,
	TEXT_COUNT,
};

enum {
	// Ids that stand for no record.
	CAPTURED_NO_FUNCTION,
	CAPTURED_INVALID_FUNCTION,
	CAPTURED_TRAMPOLINE,
	CAPTURED_NAMELESS_BUILT_IN,
};

struct captured_text {
	struct php_string header;
	char bytes[CAPTURE_MAX_NAME + sizeof(__u64)];
};

// Comes before the first use of its id, which is a hash of the rest: PHP reuses addresses.
struct captured_function {
	struct capture_head head;
	__u64 id;
	__u32 line;
	__u32 class_line;
	__u32 op_count;
	__u8 type;
	__u8 has_text[TEXT_COUNT];
	struct captured_text texts[TEXT_COUNT];
};

struct captured_request_part {
	struct capture_head head;
	__u64 request;
	__u32 part;
	__u32 is_there;
	char text[CAPTURE_MAX_REQUEST_PART]; // as much as the record's size leaves
};

struct captured_progress {
	struct capture_head head;
	struct fpm_progress progress;
};

struct captured_registers {
	struct capture_head head;
	uint64_t words[VM_REGISTER_WORDS];
};

struct captured_c_page {
	struct capture_head head;
	__u64 addr;
	char bytes[C_PAGE_SIZE];
};

enum captured_frame_flag {
	CAPTURED_HAS_OP = 1,
	CAPTURED_UNWINDING = 2,
	CAPTURED_DELEGATING = 4, // a run of generators in `yield from` is listed outermost first
	CAPTURED_IS_USER = 8,
	CAPTURED_BINDING_SHIFT = 4, // the rest is its function's first, in the rules
};

struct captured_frame {
	__u64 function;
	__u64 frameless; // the built-in that its instruction calls without a frame
	__u64 addr;
	__u64 opline;
	__u64 opcodes; // of its function
	struct php_op op;
	__u32 call_info;
	__u16 repeats; // further frames like it
	__u16 flags;
};

enum capture_outcome {
	CAPTURE_UNDER_WAY,
	CAPTURE_WHOLE,
	CAPTURE_CUT, // at the depth that was asked for
	CAPTURE_DEFERRED,
	CAPTURE_NO_PHP, // not even the executor globals are there
};

enum clock_kind {
	CLOCK_ON_CPU,
	CLOCK_OFF_CPU,
	CLOCK_KIND_COUNT,
};

// The ticks that a sample stands for.
struct captured_ticks {
	__u64 time_ns;
	__u64 first;
	__u64 end;
	__u64 ran_ns; // until then
	__u64 charged_ns;
	__u64 woke_ns; // off the CPU, the ticks from then on are of a thread that was queued
	__u64 clock;
	__u64 pc;
};

// That of a thread which has been off its CPU. Without one, the number is too large.
struct captured_system_call {
	__u64 number;
	__u64 arguments[2];
};

// It begins as a hold_request does.
struct captured_sample {
	struct capture_head head;
	struct captured_ticks ticks;
	struct captured_system_call system_call;
	__u32 wants_hold;       // it lacks something that the loader can read
	__u32 wants_descriptor; // of the system call, and so does not need all to be read again
	struct vm_instant instant;
	__u64 memory_usage[2];
	struct php_block bottom_page; // under a frame that looks like a coroutine's base
	__u8 has_bottom_page;
	__u8 outcome;
	__u8 lacks_request;
	__u8 lacks_c_stack;
	__u8 lacks_values; // of the rules
	__u8 is_served;    // the last CAPTURE_FOUND_OF_REQUEST is of its request
	__u8 has_found;    // a CAPTURE_FOUND_IN_FRAMES has come before it
	__u8 has_route;    // that has the request's route
	__u8 is_held;      // a thread of the loader has been woken for what it wants
	__u16 count;
	struct captured_frame frames[CAPTURE_MAX_ENTRIES]; // innermost first
};

// Asks the loader's thread on this CPU to displace the thread, and read it.
struct hold_request {
	struct capture_head head;
	struct captured_ticks ticks;
	struct captured_system_call system_call;
	__u32 wants_all;
	__u32 wants_descriptor;
};
