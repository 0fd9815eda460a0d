// What can happen at a terminal, and how its bytes say so.
#pragma once

#include "libcommon/base/str.h"

// Terminals spell these in several ways, which all arrive as the one below.
#define KEYS_UP "\033[A"
#define KEYS_DOWN "\033[B"
#define KEYS_RIGHT "\033[C"
#define KEYS_LEFT "\033[D"
#define KEYS_HOME "\033[H"
#define KEYS_END "\033[F"
#define KEYS_PAGE_UP "\033[5~"
#define KEYS_PAGE_DOWN "\033[6~"
#define KEYS_BACK_TAB "\033[Z"
#define KEYS_ENTER "\r"
#define KEYS_BACKSPACE "\177"
#define KEYS_ESCAPE "\033"
#define KEYS_CTRL_B "\002"
#define KEYS_CTRL_C "\003"
#define KEYS_CTRL_F "\006"

enum {
	EVENT_MAX_KEY = 32,
};

enum event_kind {
	EVENT_NONE, // a timeout, a new size or a return from Ctrl-Z: draw again
	EVENT_KEY,
	EVENT_CLICK,
	EVENT_DOUBLE_CLICK, // follows an EVENT_CLICK at the same place
	EVENT_RIGHT_CLICK,
	EVENT_WHEEL_UP,
	EVENT_WHEEL_DOWN,
	EVENT_READY,  // the other descriptor can be read
	EVENT_HANGUP, // the terminal is gone
};

struct screen_event {
	enum event_kind kind;
	char key[EVENT_MAX_KEY]; // one character or escape sequence, with a NUL after it
	int x;                   // of the mouse, from 0
	int y;
};

static inline bool event_is_key(const struct screen_event *event, const char *key)
{
	return event->kind == EVENT_KEY && strcmp(event->key, key) == 0;
}

static inline bool event_is_mouse(const struct screen_event *event)
{
	return event->kind >= EVENT_CLICK && event->kind <= EVENT_WHEEL_DOWN;
}

// The length of the first key in `bytes`, or 0 if more must follow to tell.
size_t event_length(struct str bytes);

// What one whole key or mouse report means. It never gives EVENT_DOUBLE_CLICK.
struct screen_event event_decode(struct str bytes);
