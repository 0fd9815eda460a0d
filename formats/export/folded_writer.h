// Folded stacks, as flamegraph.pl reads them: a line of `ROOT;...;LEAF NUMBER` for each stack.
//
// The format has no escapes, so a ';' in a name becomes ':', and a control character or a byte
// that is not UTF-8 is spelt out, as escape.h says.
#pragma once

#include "libcommon/io/output.h"
#include "libcommon/trace/profile.h"

enum folded_number {
	FOLDED_COUNTS,
	FOLDED_WEIGHTS,
};

// In order of first appearance. Stacks whose number is 0 are left out.
void folded_write(const struct profile *profile, enum folded_number number, struct output *out);
