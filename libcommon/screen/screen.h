// The whole terminal, for an explorer: taking it, waiting for keys, and giving it back.
//
//     if (!screen_open(&err))
//             return cli_fail(&err);
//     while (!done) {
//             draw(screen_begin());
//             const struct screen_event event = screen_wait(-1, -1);
//             done = event.kind == EVENT_HANGUP || handle(&event);
//     }
//     screen_close();
//
// Keys come from the terminal of standard output, so standard input may be a pipe. The terminal is
// given back at exit(), on Ctrl-Z, and on every signal that ends the program, a crash included.
// What is written to standard error meanwhile appears then. Only the main thread may call these.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/screen/draw.h"
#include "libcommon/screen/event.h"

// Whether standard output is a terminal. Ask before a long load; screen_open() asks again.
bool screen_check(struct error *err);

// In a locale that is not UTF-8, it calls display_use_ascii().
bool screen_open(struct error *err);

// May be called twice.
void screen_close(void);

// Makes the next picture a whole one, as Ctrl-L does: for when another program may have written.
void screen_repaint(void);

// Starts an empty picture, and returns its size.
struct rect screen_begin(void);

// Shows the picture, unless keys that would change it are waiting.
void screen_show(void);

// Shows the picture, and waits for the next event. `fd` is another descriptor to watch, or -1; a
// `timeout_ms` of -1 is for ever. Ctrl-C is a key. Ctrl-Z and Ctrl-L are dealt with here.
struct screen_event screen_wait(int fd, int timeout_ms);

// For --diagnose: prints each key's bytes in hexadecimal until q or Ctrl-C. Not with an open
// screen.
bool screen_diagnose(struct error *err);
