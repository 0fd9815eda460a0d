// Where events wait for their dumps, and from where they go out: to the command, the log and the
// output.
//
// Dumps are taken one at a time. Events of other processes do not wait for them.
#pragma once

#include "cmd/php-watch/event.h"
#include "cmd/php-watch/options.h"

struct outbox *outbox_open(const struct options *opts, struct error *err);

// Takes the event. The target is needed for a dump, and stays the caller's.
void outbox_add(struct outbox *outbox, struct event *event, const struct target *target);

// Sends what is ready, and starts the next dump. Does not wait.
void outbox_send(struct outbox *outbox);

// Goes on sending until that monotonic time, the end of a dump, or a signal.
void outbox_wait(struct outbox *outbox, int64_t deadline_ns);

bool outbox_is_empty(const struct outbox *outbox);

// Whether an event of that thread is waiting.
bool outbox_holds(const struct outbox *outbox, pid_t tid);

// Whether nobody can read the events any more. A full disk is not that: it may pass.
bool outbox_is_broken(const struct outbox *outbox);

// Finishes the dump that is being taken, skips the others, sends all, and frees. False if any event
// could not be written.
bool outbox_close(struct outbox *outbox, struct error *err);
