// The open streams of server-sent events.
//
// Nothing waits for a listener. One that falls far behind skips to the present, so a browser or an
// explorer that was stopped costs little memory, and is right again when it wakes.
#pragma once

#include <microhttpd.h>
#include <poll.h>

#include "libcommon/base/buffer.h"

enum {
	MAX_LISTENERS = 64,
};

// All zeros is an empty one.
struct listeners {
	struct event_listener *items[MAX_LISTENERS];
	size_t count;
	size_t terminal_count; // of those
	// The library gives no sign that a stream was woken. It must run again without a wait.
	bool has_woken;
};

// Makes a stream that starts with the events in `present`. NULL if there are too many.
struct MHD_Response *listeners_add(struct listeners *listeners, struct MHD_Connection *connection,
                                   bool is_terminal, struct str present);

// `present` is the events that stand for all so far, this one included.
void listeners_send(struct listeners *listeners, struct str event, struct str present);

// The library does not watch a stream that has nothing to send. Poll `count` of `fds` for it, and
// pass them on to listeners_end_gone() before the library runs again.
void listeners_watch(const struct listeners *listeners, struct pollfd *fds);
void listeners_end_gone(struct listeners *listeners, const struct pollfd *fds);

// The library must run once more before it is stopped.
void listeners_end_all(struct listeners *listeners);
