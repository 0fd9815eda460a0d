// Where events wait for their dumps and traces, and from where they go out: to the command, the log
// and the output.
//
// Dumps are taken one at a time. Events of other processes do not wait for them. Only
// event_queue_close() waits for a disk or a reader.
#pragma once

#include "cmd/php-watch/event.h"
#include "cmd/php-watch/trace.h"
#include "libcommon/cli/line_queue.h"

// `messages` is the queue of standard error, and stays the caller's.
struct event_queue *event_queue_open(const struct options *opts, struct line_queue *messages,
                                     struct error *err);

// Events can wait for the traces of this one.
struct trace_writer *event_queue_trace_writer(const struct event_queue *events);

// Takes the event. The target is needed for a dump, and stays the caller's.
void event_queue_add(struct event_queue *events, struct watch_event *event,
                     const struct target *target);

// Sends what is ready, and starts the next dump. Does not wait.
void event_queue_send(struct event_queue *events);

// Goes on sending until that monotonic time, progress with a file, or a signal.
void event_queue_wait(struct event_queue *events, int64_t deadline_ns);

bool event_queue_is_empty(const struct event_queue *events);

// Whether a dump of that thread is being taken or waits its turn.
bool event_queue_has_dump(const struct event_queue *events, pid_t tid);

// An eventfd that ends event_queue_wait().
int event_queue_wake_fd(const struct event_queue *events);

// Whether a dump may have that thread paused.
bool event_queue_is_copying(const struct event_queue *events, pid_t tid);

// Whether it is held at a moment, for the dump that is being taken.
bool event_queue_is_holding(const struct event_queue *events, pid_t tid);

// Whether nobody can read the events any more. A full disk is not that: it may pass.
bool event_queue_is_broken(const struct event_queue *events);

// Finishes the dump that is being taken, skips the others, sends all, and frees. Every trace must
// have been ended. False if any event was lost. After a signal, it gives up on a disk that is
// stuck.
bool event_queue_close(struct event_queue *events, struct error *err);
