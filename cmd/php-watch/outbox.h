// Where events wait for their dumps and traces, and from where they go out: to the command, the log
// and the output.
//
// Dumps are taken one at a time. Events of other processes do not wait for them. Only
// outbox_close() waits for a disk or a reader.
#pragma once

#include "cmd/php-watch/event.h"
#include "cmd/php-watch/trace.h"
#include "libcommon/cli/line_queue.h"

// `messages` is the queue of standard error, and stays the caller's.
struct outbox *outbox_open(const struct options *opts, struct line_queue *messages,
                           struct error *err);

// Events can wait for the traces of this one.
struct trace_writer *outbox_trace_writer(const struct outbox *outbox);

// Takes the event. The target is needed for a dump, and stays the caller's.
void outbox_add(struct outbox *outbox, struct event *event, const struct target *target);

// Sends what is ready, and starts the next dump. Does not wait.
void outbox_send(struct outbox *outbox);

// Goes on sending until that monotonic time, progress with a file, or a signal.
void outbox_wait(struct outbox *outbox, int64_t deadline_ns);

bool outbox_is_empty(const struct outbox *outbox);

// Whether a dump may have that thread paused.
bool outbox_is_copying(const struct outbox *outbox, pid_t tid);

// Whether nobody can read the events any more. A full disk is not that: it may pass.
bool outbox_is_broken(const struct outbox *outbox);

// Finishes the dump that is being taken, skips the others, sends all, and frees. Every trace must
// have been ended. False if any event was lost. After a signal, it gives up on a disk that is
// stuck.
bool outbox_close(struct outbox *outbox, struct error *err);
