// Turns the addresses in a chain of VM frames into names and lines.
//
// Ask for every frame's site, then finish: all that is not remembered is read in three or four
// system calls, however deep the stack. See memo.h for what is remembered, and for how long.
#pragma once

#include "libcommon/space/read_queue.h"
#include "libcommon/zend/layout/abi.h"
#include "libcommon/zend/stack/memo.h"
#include "libcommon/zend/stack/spelling.h"
#include "libcommon/zend/stack/vm_chain.h"

enum function_kind {
	FUNCTION_INVALID, // no function lies at the address
	FUNCTION_HIDDEN,  // the engine's own scaffolding, such as a trampoline or a fiber's base
	FUNCTION_INTERNAL,
	FUNCTION_USER,
};

struct resolved_function {
	struct memo_key key;
	enum function_kind kind;
	bool is_ready;
	bool is_nameless_built_in; // one kind of hidden function
	bool lasts;                // for the request
	const struct frame *entry; // at its first line; NULL unless internal or user
	remote_addr opcodes;
	remote_addr literals; // 0 where constant operands count from their instruction
	uint32_t op_count;
};

static inline bool function_has_op(const struct resolved_function *function, remote_addr opline)
{
	const uint64_t offset = opline - function->opcodes;
	return offset % sizeof(struct php_op) == 0 &&
	       offset / sizeof(struct php_op) < function->op_count;
}

// How far PHP can be past a stored instruction: see op_lag.h.
enum op_lag {
	LAG_UNKNOWN,
	LAG_SHORT, // a few instructions
	LAG_NEAR,  // on the same line, or on others for only a moment
	LAG_FAR,
};

// A place in a function. The key holds the function's address and the opline's.
struct op_site {
	struct memo_key key;
	const struct resolved_function *function;
	const struct frame *frame;     // NULL unless the function is internal or user
	const struct frame *frameless; // the built-in that this op calls without a frame, or NULL
	struct php_op op;
	// False if the opline is not the function's. A function that has just been entered has
	// not stored one yet, and is shown at its first line.
	bool has_op;
	// Filled in by call_fit.c on first use.
	bool callee_is_read;
	uint64_t callee_hash;
	enum op_lag lag; // likewise, by op_lag.c
};

enum {
	// Each name is bounded, but a stack can have 100,000 of them.
	RESOLVER_MAX_BYTES = 64 * 1024 * 1024,
};

// All zeros describes a frame as debug_backtrace() would.
struct frame_naming {
	bool at_first_line; // of its function, whichever is running
	// By the fields of its function alone: a closure has no line in its name, a trait's method
	// no alias, an eval no file, and included code has the class of its includer. A fiber's
	// base is a frame, and a built-in that PHP calls without one is not.
	bool as_stored;
	bool with_opcode;
};

// Set `php` and `frames`; zeros do for the rest.
struct resolver {
	const struct interpreter *php;
	struct frame_table *frames;
	struct frame_naming naming;
	struct memo memo;
	struct read_queue queue;
	struct buffer scratch;
	struct function_draft *drafts;
	struct op_site **new_sites;
	size_t new_site_count;
	size_t new_site_capacity;
	size_t spent_bytes;   // on names, in this read; the owner sets it back to 0
	size_t longest_frame; // in bytes of function and file, of all that were ever made
};

// Once this is true, names are left unread or wrong: use nothing, and empty the memo.
static inline bool resolver_is_overspent(const struct resolver *resolver)
{
	return resolver->spent_bytes > RESOLVER_MAX_BYTES;
}

// Returns whether work on that many bytes may still be done.
static inline bool resolver_spend(struct resolver *resolver, size_t bytes)
{
	resolver->spent_bytes += bytes;
	return !resolver_is_overspent(resolver);
}

static inline size_t frame_text_bytes(const struct frame *frame)
{
	return frame->function.len + frame->file.len;
}

// Of the result, nothing may be used before resolver_finish() or after the next memo_begin_read().
struct op_site *resolver_want_site(struct resolver *resolver, const struct vm_frame *frame);

void resolver_finish(struct resolver *resolver);

// Fills in the frame of a site whose function and instruction were read by other means.
void resolver_name_site(struct resolver *resolver, struct op_site *site);

void resolver_free(struct resolver *resolver);
