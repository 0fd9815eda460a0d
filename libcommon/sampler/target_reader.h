// Reads all that a sample holds: the PHP stack, what goes with it, and C frames. Keeping the target
// still during the copy is the caller's job.
//
//     target_reader_copy()    the only step that needs it to hold still
//     target_reader_judge()   how much of that can be believed
//     target_reader_take()    the result
#pragma once

#include "libcommon/native/native_reader.h"
#include "libcommon/target/extras.h"
#include "libcommon/target/rules/reader.h"
#include "libcommon/target/rules/wait.h"
#include "libcommon/target/target.h"
#include "libcommon/target/templates/frame_names.h"

enum read_result {
	READ_TAKEN,
	READ_IDLE,
	READ_LOST,
	READ_ENDED,     // the process has
	READ_REPLACED,  // it has run another program
	READ_FAILED,    // see the error
	READ_ELSEWHERE, // one of many is on another CPU: call again from there
};

struct stack_read {
	const struct stack *stack;            // lasts until the next read
	const struct annotation_list *notes;  // likewise; may be NULL
	const struct sample_request *request; // likewise
	struct rule_sight *sight;             // likewise; only if the plan has rules
	struct memory_usage memory;
	bool has_memory;
	enum sample_state state;
	int cpu; // with READ_ELSEWHERE
	bool is_guarded;
	bool is_trimmed; // only the outer part could be believed
	bool is_partial; // outer C frames are missing
	bool is_barred;  // `auto` could not use the target's CPU
};

struct native_options {
	struct native_cache *cache; // NULL for no C frames
	bool is_anytime;            // a target that runs no PHP code has a stack too
};

struct target_reader {
	struct target *target;
	struct stack_reader *stack;
	struct extras *extras;        // or NULL
	struct native_reader *native; // or NULL
	struct rule_reader *rules;    // or NULL
	struct frame_names *names;    // if it has rules
	struct wait wait;
	bool takes_idle;
};

// Whether a reader with those options would find no PHP stack now. It makes one system call, and
// needs no reader. False if the target cannot be read.
bool target_has_no_stack(const struct target *target, const struct stack_style *style,
                         struct native_options native);

// `extras` may be NULL. The target stays the caller's.
void target_reader_open(struct target_reader *reader, struct target *target,
                        struct frame_table *frames, const struct stack_style *style,
                        const struct extras_plan *extras, struct native_options native);

// Accepts all zeros too.
void target_reader_close(struct target_reader *reader);

// `registers` has VM_REGISTER_WORDS, or is NULL. C frames need them unless the target is asleep.
// False if it was to be asleep, and has woken.
bool target_reader_copy(struct target_reader *reader, const uint64_t *registers);

struct stack_verdict target_reader_judge(struct target_reader *reader, bool is_guarded);

// What a verdict other than STACK_TORN comes to. With READ_TAKEN it fills the sample's parts of
// `read`.
enum read_result target_reader_take(struct target_reader *reader, enum stack_state state,
                                    enum stack_extent extent, struct stack_read *read,
                                    struct error *err);

// After that, for a target that is asleep: reads what it waits for, if that would add to the call.
// If this is true and the target has not run since the copy, pass `wait` to sight_add_wait().
bool target_reader_read_wait(struct target_reader *reader, const struct stack_read *read);
