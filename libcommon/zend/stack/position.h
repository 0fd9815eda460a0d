// Where PHP is in the innermost frame: whether its line is known, and whether it is inside a
// built-in that has no frame. Every other frame stands on a call, whose position PHP has stored.
#pragma once

#include "libcommon/space/ranges.h"
#include "libcommon/zend/stack/instant.h"
#include "libcommon/zend/stack/op_lag.h"

enum jit_state {
	JIT_NOT_SOUGHT,
	JIT_ABSENT,
	JIT_EMPTY, // there is a buffer, with no function compiled into it
	JIT_HAS_CODE,
};

struct position_finder {
	const struct interpreter *php;
	// As in struct vm_places.
	uint8_t frame_word;
	uint8_t op_word;
	uint8_t pc_word;
	bool stores_every_op;
	enum jit_state jit;
	struct range jit_buffer;
	struct op_lags lags;
};

struct position {
	bool has_line;
	bool is_in_frameless_call;
};

// For a live process, which has our own architecture.
void position_finder_init(struct position_finder *finder, const struct interpreter *php);

// It does this by itself when it must, but by then the process may have ended. PHP code must have
// run.
void position_finder_seek_jit(struct position_finder *finder);

// Whether the instruction that the register names is the running one, given that the other
// register holds its frame. JIT code leaves an old one there.
bool position_is_running(struct position_finder *finder, const struct op_site *site, uint64_t pc);

// `call` is the innermost frame, and that of a user function.
struct position position_find(struct position_finder *finder, struct call_end call,
                              const struct vm_instant *instant);
