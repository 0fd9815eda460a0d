// How far PHP can have run since it stored a frame's instruction.
//
// Most builds keep the running instruction in a register, and store it only before one that may
// call or throw. Arithmetic, comparisons and jumps store nothing, and neither does entering a
// function, whose frame still holds what an earlier call left there.
#pragma once

#include "libcommon/zend/stack/call_fit.h"

enum {
	OP_LAG_CACHE_SIZE = 256,
};

// All zeros is ready for use.
struct op_lags {
	uint8_t roles[UINT8_MAX + 1]; // by opcode
	// By what the code is, not where: sites in closures last for only one read.
	uint64_t cache[OP_LAG_CACHE_SIZE];
};

// For a frame of a user function. Reads its code, unless the answer is remembered. Code that is no
// longer there gives LAG_FAR.
enum op_lag op_lag_of(struct op_lags *lags, const struct interpreter *php, struct call_end call);
