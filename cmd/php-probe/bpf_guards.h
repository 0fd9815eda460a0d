// For the kernel's side: what every hit does, to keep the probes from harming their process.
#pragma once

#include "cmd/php-probe/bpf_thread.h"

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
INLINE void stop_before_startup(const struct hit *hit)
{
	if (hit->thread && hit->thread->is_restarting)
		return;
	if (hit->thread)
		hit->thread->is_restarting = true;
	if (send_notice(hit, NOTICE_RESTARTING, 0))
		bpf_send_signal(SIGNAL_STOP);
}

INLINE void restart_clock(struct cost *cost, __u64 limit_seconds)
{
	cost->spent_ns = 0;
	cost->limit_seconds = limit_seconds > MAX_LIMIT_SECONDS ? 0 : (__u32)limit_seconds;
	cost->is_limit_known = true;
}

// Whether there is anything to record. If so, end_hit() must follow.
INLINE bool begin_hit(struct user_registers *registers, struct hit *hit)
{
	if (!identify_hit(registers, hit))
		return false;
	if (hit->site->probe == PROBE_MODULE_STARTUP) {
		stop_before_startup(hit);
		return false;
	}
	if (control.is_stopped)
		return false;
	if (!hit->thread)
		return lose(LOSS_TABLE_FULL);
	if (hit->site->probe == PROBE_SET_TIMEOUT) {
		restart_clock(&hit->thread->cost, registers->words[FIRST_ARGUMENT]);
		return false;
	}
	return !hit->thread->cost.is_too_high;
}

// For a clock that was started before we came.
INLINE __u64 running_limit(const struct hit *hit)
{
	if (!hit->globals)
		return DEFAULT_LIMIT_SECONDS;
	return peek_word(hit->globals + hit->site->eg_exception_handlers + TIMEOUT_AFTER_HANDLERS);
}

INLINE void end_hit(const struct hit *hit)
{
	struct cost *cost = &hit->thread->cost;
	if (!cost->is_limit_known)
		restart_clock(cost, running_limit(hit));
	const __u64 allowed_ns = cost->limit_seconds * control.allowed_ns_per_second;
	if (!allowed_ns)
		return;
	const __u64 gap_ns = hit->began_ns - cost->last_hit_ns;
	cost->last_hit_ns = bpf_ktime_get_ns();
	cost->spent_ns +=
		cost->last_hit_ns - hit->began_ns + (gap_ns < MAX_TRAP_NS ? gap_ns : MAX_TRAP_NS);
	if (cost->spent_ns > allowed_ns)
		cost->is_too_high = send_notice(hit, NOTICE_TOO_COSTLY, cost->limit_seconds);
}
