// Reads a PHP call stack, in three steps. Only the first needs the target to hold still.
//
//     stack_reader_copy()    the frames, and the names that are not remembered
//     stack_reader_check()   how much of that can be believed
//     stack_reader_stack()   the result
#pragma once

#include "libcommon/trace/sample.h"
#include "libcommon/zend/stack/call_fit.h"
#include "libcommon/zend/stack/instant.h"

enum stack_state {
	STACK_IDLE,       // no PHP code is running, and there is no phase to show
	STACK_WHOLE,      // every call fits
	STACK_DOUBTFUL,   // a call does not fit, but those outside it do
	STACK_TORN,       // nothing can be believed
	STACK_TOO_LARGE,  // its names come to more than RESOLVER_MAX_BYTES
	STACK_UNREADABLE, // the interpreter is gone, or out of reach: see its space's `failure`
};

struct stack_verdict {
	enum stack_state state;
	// Of a doubtful stack: the same for the same doubt. Tearing does not repeat itself.
	uint64_t doubt;
	size_t doubted_frames; // those inside the call that does not fit
	// It ends in a fiber or a generator with no caller. PHP leaves it so for a few instructions
	// at each switch, and for longer only when it destroys one at shutdown.
	bool is_detached;
};

enum stack_extent {
	STACK_SOUND_PART,
	STACK_ALL,
};

struct stack_style {
	uint32_t max_depth; // keeps the innermost so many frames
	// Also keeps the outermost `outer_depth`. One frame, <elided:COUNT>, stands for those
	// between.
	bool keeps_outer;
	uint32_t outer_depth;
	bool shows_collector; // as a <gc> frame while it runs, and the compiler as <compile>
	// In a request, a stack with no frame is <startup> or <shutdown> rather than idle.
	bool shows_phases;
	// For a live process. Takes the innermost frame's instruction from the registers, and gives
	// that frame FRAME_NO_LINE where its line cannot be known.
	bool finds_position;
	struct frame_naming naming;
};

// Interns the frames in `frames`. The owner may reset that table between stacks.
// Past SAMPLE_MAX_DEPTH, or 64 MiB as text, the outermost frame is <elided>.
struct stack_reader *stack_reader_new(const struct interpreter *php, struct frame_table *frames,
                                      const struct stack_style *style);

void stack_reader_free(struct stack_reader *reader);
DEFINE_AUTO_POINTER(struct stack_reader, stack_reader_free)

// `registers` are the thread's, as instant.h has them, or NULL.
void stack_reader_copy(struct stack_reader *reader, const uint64_t *registers);

// For a chain that was copied by other means while the target held still, and is resolved. Its
// sites must last until the next copy.
struct stack_room {
	struct vm_frame *frames; // innermost first
	struct op_site **sites;
};

// In place of a copy: fill in so many of each, and then take them. The target has moved on since,
// and may have ended.
struct stack_room stack_reader_make_room(struct stack_reader *reader, size_t count);
void stack_reader_take(struct stack_reader *reader, enum chain_state state,
                       const struct vm_instant *instant);

// What such a capture must read.
struct vm_places stack_reader_places(const struct stack_reader *reader);

// How many frames of the chain it needs.
size_t stack_reader_max_frames(const struct stack_reader *reader);

// In place of a copy, takes frames that PHP no longer links, outermost first.
void stack_reader_adopt(struct stack_reader *reader, const remote_addr *frames, size_t count);

// `held_still` says that the target did not run during the copy. Without that the test is
// stricter, and may read more.
struct stack_verdict stack_reader_check(struct stack_reader *reader, bool held_still);

// For a whole or doubtful stack. The result lasts until the next copy.
const struct stack *stack_reader_stack(struct stack_reader *reader, enum stack_extent extent);

// Tells the reader that PHP was seen between requests.
void stack_reader_forget(struct stack_reader *reader);

// The bits of the last copy's request time, or 0 if PHP has not noted one.
uint64_t stack_reader_request(const struct stack_reader *reader);

// Whether the request's description, variables and heap could be read at the last copy.
bool stack_reader_has_request_data(const struct stack_reader *reader);

// Reads again: whether the request of the last copy is still the one being served.
bool stack_reader_is_same_request(const struct stack_reader *reader);

// PHP's own frames in the last copy, innermost first. There are none if it was empty or broken.
size_t stack_reader_call_count(const struct stack_reader *reader);
struct call_end stack_reader_call(const struct stack_reader *reader, size_t index);

// Whether those go on to the outermost one.
bool stack_reader_is_whole_chain(const struct stack_reader *reader);

// How many of them, at the inner end, the last check did not believe.
size_t stack_reader_doubted_count(const struct stack_reader *reader);

// The part of the VM stack that the last copy took in one piece.
struct region stack_reader_copied_memory(const struct stack_reader *reader);

#define STACK_NOT_SHOWN UINT32_MAX

// The place of such a frame in the last result of stack_reader_stack(), or STACK_NOT_SHOWN.
uint32_t stack_reader_place_of(const struct stack_reader *reader, size_t index);
