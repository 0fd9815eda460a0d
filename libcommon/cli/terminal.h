// The terminal at standard output, used as a whole screen with single keys.
//
// It is given back as it was on exit(), on any signal that ends the program and can be caught, and
// for as long as the program is suspended. While it is ours, messages on standard error are held
// back. One thread draws and reads keys.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/str.h"

struct terminal_modes {
	// Written at each taking and giving back. They must last.
	const char *enter;
	const char *leave;
	bool is_raw; // Ctrl-C is a key, and line ends are not translated
};

struct terminal_size {
	size_t rows;
	size_t columns;
};

// Whether standard output is a terminal that takes escapes, and we are in its foreground.
bool terminal_is_usable(void);

// Installs the handlers, but none for a signal that shutdown.h catches.
bool terminal_open(struct terminal_modes modes, struct error *err);

// Waits until the program is in the foreground, and takes the screen unless it is ours already.
void terminal_take(void);

// The same without waiting. Returns whether it took the screen, which is then blank.
bool terminal_try_take(void);

// For good. Safe in a signal handler, and without terminal_open().
void terminal_release(void);

// Zeros if it is not known.
struct terminal_size terminal_size(void);

// Does nothing while the screen is not ours.
void terminal_write(struct str bytes);

// Unless the modes are raw, -1 while the screen is not ours.
int terminal_key_fd(void);

// A SIGWINCH, SIGTSTP or SIGCONT makes this readable.
int terminal_signal_fd(void);

// Empties that. After a SIGTSTP it gives the screen back and stops the program, so take the screen
// again afterwards, and draw the whole picture.
void terminal_handle_signals(void);
