// The terminal at standard output, used as a whole screen with single keys.
//
// One thread draws and reads keys, with every signal blocked. The terminal is given back as it was
// on exit(), on any signal that ends the program and can be caught, and for as long as the
// program is suspended or in the background.
#pragma once

#include "libcommon/base/str.h"

struct terminal_size {
	size_t rows;
	size_t columns;
};

// Whether standard output is a terminal that takes escapes, and we are in its foreground.
bool terminal_is_usable(void);

// Call before the drawing thread starts.
void terminal_open(void);

// Takes the screen unless it is ours already or cannot be now. Returns whether it did, in which
// case it is blank.
bool terminal_claim(void);

struct terminal_size terminal_size(void);

// Does nothing while the screen is not ours.
void terminal_write(struct str bytes);

// Returns a key, or 0 if none came in that time.
char terminal_wait_for_key(int timeout_ms);

// Gives the terminal back for good. Safe in a signal handler, and without terminal_open().
void terminal_release(void);
