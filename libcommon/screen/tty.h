// For screen.c: the terminal's modes, changed in a way that a signal handler can undo.
#pragma once

#include "libcommon/base/error.h"

// Installs the handlers. `enter` and `leave` are written at each taking and giving back, and must
// last. A SIGWINCH, SIGTSTP or SIGCONT makes tty_signal_fd() readable.
bool tty_open(const char *enter, const char *leave, struct error *err);

int tty_key_fd(void);
int tty_signal_fd(void);

// Waits until the program is in the foreground.
void tty_take(void);
void tty_give_back(void);

// Empties tty_signal_fd(). After a SIGTSTP it stops the program, with the terminal given back
// meanwhile. Afterwards the whole picture must be drawn again.
void tty_handle_signals(void);
