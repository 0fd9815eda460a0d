// Hardware breakpoints on one thread of another process. They change none of its memory, and cost
// it nothing until one is hit.
//
// They are perf events, which the kernel removes when we end, however that happens. Where those are
// forbidden, a tracer on x86-64 can write the debug registers itself. Such a breakpoint outlives
// the tracer, and its SIGTRAP then kills the thread: see armed_threads.h.
#pragma once

#include <poll.h>
#include <signal.h>

#include "libcommon/base/error.h"
#include "libcommon/space/space.h"

enum {
	BREAKPOINT_SLOTS = 4,
	// Hit each time that the thread has used so much CPU time. Only with perf events.
	BREAKPOINT_TIMER = BREAKPOINT_SLOTS,
	BREAKPOINT_EVENTS,
	// Stops a traced thread, and is ignored by one whose tracer has died.
	BREAKPOINT_TRACER_SIGNAL = SIGURG,
};

enum breakpoint_kind {
	BREAK_ON_RUN,
	BREAK_ON_WRITE,  // of an aligned word
	BREAK_ON_ACCESS, // of a byte
};

struct breakpoint {
	enum breakpoint_kind kind;
	remote_addr addr;
	int signal; // sent to the thread before its next instruction; or 0, and it runs on
};

struct breakpoint_event {
	int fd;
	struct perf_event_mmap_page *ring; // NULL while there is no event
	uint64_t seen_head;
};

// Set the first two, and leave the rest zero.
struct breakpoints {
	pid_t tid;
	bool uses_registers; // then the thread must be our tracee, and stopped, for any change
	struct breakpoint_event events[BREAKPOINT_EVENTS];
	int64_t timer_ns;
	uint64_t control_register;
	uint32_t hits;
};

// Whether we may have perf events. If not, the message says how to permit them.
bool breakpoints_check_perf(struct error *err);

bool breakpoints_have_registers(void);

bool breakpoints_set(struct breakpoints *points, uint32_t slot, struct breakpoint point,
                     struct error *err);

// A period of 0 stops it.
void breakpoints_set_timer(struct breakpoints *points, int64_t period_ns, int signal);

void breakpoints_clear(struct breakpoints *points, uint32_t slot);
void breakpoints_clear_all(struct breakpoints *points);

// Around a long stop, so that no register is set if we die in it. Change none meanwhile.
void breakpoints_suspend(const struct breakpoints *points);
void breakpoints_resume(const struct breakpoints *points);

// For a tracee that has stopped. Returns the status to resume it with, which has no signal of ours.
int breakpoints_claim_signal(struct breakpoints *points, int status);

// A bit for each slot that was hit since the last call, even if it has been cleared since.
uint32_t breakpoints_take_hits(struct breakpoints *points);

// Fills up to BREAKPOINT_EVENTS, and returns how many. They hang up when the thread ends.
size_t breakpoints_list_fds(const struct breakpoints *points, struct pollfd *fds);
