// What every hit of a uprobe does, to keep the probes from harming their process.
#pragma once

#include "libcommon/kernel/bpf/uprobe.h"

enum {
	SIGNAL_STOP = 19,
	// The trap around a program cannot be timed from inside it. It is taken to be all the time
	// since the last hit, up to this.
	MAX_TRAP_NS = 5000,
	// From user_exception_handlers, in every PHP that has a layout.
	TIMEOUT_AFTER_HANDLERS = 40,
	DEFAULT_LIMIT_SECONDS = 30,
	MAX_LIMIT_SECONDS = 999999999, // PHP takes more as none
};

// One for each thread. All zeros is a new one.
struct guard_state {
	// What the probes have taken of max_execution_time.
	__u64 spent_ns;
	__u64 last_hit_ns;
	__u32 limit_seconds; // 0 if there is none
	bool is_limit_known;
	bool is_too_costly;
	bool is_restarting;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20); // two notices for each of MAX_THREADS
} notices SEC(".maps");

INLINE bool send_notice(const struct hit *hit, enum notice_kind kind, __u32 limit_seconds)
{
	struct notice notice = {kind, hit->attachment_id, hit->pid, limit_seconds};
	return bpf_ringbuf_output(&notices, &notice, sizeof(notice), BPF_RB_FORCE_WAKEUP) == 0;
}

// The kernel keeps a process's probes across an exec of the same file. In a few milliseconds
// opcache may copy the code, and a breakpoint in the copy is fatal, so it must wait until they are
// gone. This function's own is harmless, as it never runs again.
INLINE void stop_before_startup(const struct hit *hit, struct guard_state *guard)
{
	if (guard && guard->is_restarting)
		return;
	if (guard)
		guard->is_restarting = true;
	if (send_notice(hit, NOTICE_RESTARTING, 0))
		bpf_send_signal(SIGNAL_STOP);
}

INLINE void restart_clock(struct guard_state *guard, __u64 limit_seconds)
{
	guard->spent_ns = 0;
	guard->limit_seconds = limit_seconds > MAX_LIMIT_SECONDS ? 0 : (__u32)limit_seconds;
	guard->is_limit_known = true;
}

// Whether there is anything to record. If so, guards_end_hit() must follow. `guard` is NULL if the
// table of threads is full.
INLINE bool guards_begin_hit(struct user_registers *registers, const struct hit *hit,
                             struct guard_state *guard)
{
	if (hit->site->probe == PROBE_MODULE_STARTUP) {
		stop_before_startup(hit, guard);
		return false;
	}
	if (control.is_stopped)
		return false;
	if (!guard)
		return lose(LOSS_TABLE_FULL);
	if (hit->site->probe == PROBE_SET_TIMEOUT) {
		restart_clock(guard, registers->words[FIRST_ARGUMENT]);
		return false;
	}
	return !guard->is_too_costly;
}

// For a clock that was started before we came.
INLINE __u64 running_limit(const struct hit *hit)
{
	if (!hit->globals)
		return DEFAULT_LIMIT_SECONDS;
	return peek_word(hit->globals + hit->offsets->eg_exception_handlers +
	                 TIMEOUT_AFTER_HANDLERS);
}

INLINE void guards_end_hit(const struct hit *hit, struct guard_state *guard)
{
	if (!guard->is_limit_known)
		restart_clock(guard, running_limit(hit));
	const __u64 allowed_ns = guard->limit_seconds * control.allowed_ns_per_second;
	if (!allowed_ns)
		return;
	const __u64 gap_ns = hit->began_ns - guard->last_hit_ns;
	guard->last_hit_ns = bpf_ktime_get_ns();
	guard->spent_ns +=
		guard->last_hit_ns - hit->began_ns + (gap_ns < MAX_TRAP_NS ? gap_ns : MAX_TRAP_NS);
	if (guard->spent_ns > allowed_ns)
		guard->is_too_costly = send_notice(hit, NOTICE_TOO_COSTLY, guard->limit_seconds);
}
