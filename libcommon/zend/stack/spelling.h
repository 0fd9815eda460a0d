// What a PHP function is called in our frames, whoever has read its parts.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/trace/frame.h"

#define FRAME_TOP_LEVEL STR("<main>")
#define CLOSURE_NAME STR("{closure}")

// Adds Class::name, or the name alone if the class is empty. Each line is where that part starts,
// and tells apart those that PHP names alike; FRAME_NO_LINE leaves it out.
void spell_function(struct buffer *out, struct str class, int64_t class_line, struct str name,
                    int64_t line);
