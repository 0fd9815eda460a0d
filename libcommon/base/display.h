// Untrusted bytes as text for a terminal, measured in columns.
//
// What a terminal would act on, or cannot show, is spelt out as escape.h says. Output is UTF-8
// unless display_use_ascii() was called.
#pragma once

#include "libcommon/base/buffer.h"

#define DISPLAY_UNLIMITED SIZE_MAX

enum display_keep {
	DISPLAY_KEEP_START,
	DISPLAY_KEEP_END,
};

// Whether the locale that the environment names is one of UTF-8.
bool display_locale_is_utf8(void);

// From now on, shows every character outside ASCII as an escape or a plain look-alike.
void display_use_ascii(void);

size_t display_width(struct str text);

// These return the width of what they added.
size_t display_add(struct buffer *out, struct str text);

// Adds at most `width` columns. An ellipsis marks the cut.
size_t display_add_cropped(struct buffer *out, struct str text, size_t width,
                           enum display_keep keep);

void display_add_repeated(struct buffer *out, char byte, size_t count);

// $COLUMNS, or else the width of the terminal at `fd`, or else 0.
size_t display_columns(int fd);
