// Telling what kind of file a reader was given, and what to say if it is the wrong one.
#pragma once

#include "libcommon/io/input.h"

enum file_kind {
	FILE_TRACE,
	FILE_RDUMP,
	FILE_RMEM,
	FILE_CORE,
};

// What is wrong with the input, or NULL. It takes nothing, and reads only as far as it must.
// Text has no magic, so a trace is refused only if it starts as something else does.
const char *file_kind_mistake(struct input *input, enum file_kind wanted);

// The same for a whole file.
bool file_kind_check(struct str bytes, enum file_kind wanted, struct error *err);

// Fails the input of a text trace if this line, which has a NUL, shows that it is something else.
void file_kind_refuse_binary(struct input *input, struct str line, bool follows_frames);
