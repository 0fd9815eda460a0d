// The programs of --engine=bpf. They keep each thread's two clocks, and capture its stack in its
// own context, where the stack cannot change under them.

#include "libcommon/kernel/sampling/additions.h"
#include "libcommon/kernel/sampling/rules.h"
#include "libcommon/kernel/sampling/scoreboard.h"
#include "libcommon/kernel/sampling/task.h"
#include "libcommon/kernel/sampling/walk.h"

// A longer time is not work: a hypervisor had the CPU.
#define MAX_WORK_NS 1000000ULL
// What is longer is not a hold alone: other tasks had the CPU too.
#define MAX_HOLD_NS 300000ULL
// How far our work may get ahead of its cap.
#define BURST_CREDIT_NS 20000000ULL

enum {
	COLLECTOR_BYTES = 16,
};

// Of threads that are off their CPU; only with C stacks.
MAP(saved_registers, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, uint64_t[VM_REGISTER_WORDS],
    SAMPLING_MAX_THREADS);
MAP(hold_requests, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, __u32, __u32, 0);

INLINE __u64 loader_time_ns(void)
{
	return bpf_ktime_get_ns() + control.clock_offset_ns;
}

INLINE void copy_instant(const struct capture *capture, bool has_frame)
{
	const struct sampled_row *row = capture->row;
	struct captured_sample *sample = capture->sample;
	sample->instant = (struct vm_instant){0};
	if (row->request_time)
		copy_in(&sample->instant.request, sizeof(__u64), row->request_time);
#pragma unroll
	for (int i = 0; i < VM_FLAGS_COUNT; i++)
		if (row->places.flags[i] && (i < VM_FLAGS_EXECUTOR || !has_frame))
			copy_in(sample->instant.flags[i], VM_FLAG_BYTES, row->places.flags[i]);
	copy_registers(capture->scratch->registers.words);
	sample->instant.pc = sample->ticks.pc = capture->scratch->registers.words[PC_WORD];
	if (settings.with_memory)
		copy_in(sample->memory_usage, sizeof(sample->memory_usage), row->memory_usage);
}

// One that was only queued may have been in a system call too, but did not wait for that.
INLINE bool has_tick_asleep(const struct sampled_row *row, const struct captured_ticks *ticks)
{
	return ticks->clock == CLOCK_OFF_CPU &&
	       row->start_ns + ticks->ran_ns + off_tick_ns(&row->off_clock, ticks->first) <
	               ticks->woke_ns;
}

// Fills the sample of the thread in the scratch's `row`. Returns whether rules can be applied to
// it.
VERIFIED_ALONE int capture_sample(void)
{
	struct capture capture;
	if (!resume(&capture))
		return 0;
	const struct sampled_row *row = capture.row;
	struct captured_sample *sample = capture.sample;
	sample->count = 0;
	sample->has_bottom_page = sample->lacks_request = sample->lacks_c_stack = false;
	sample->wants_hold = sample->wants_descriptor = false;
	sample->lacks_values = sample->is_served = sample->has_found = sample->has_route = false;
	sample->system_call.number = MAX_SYSTEM_CALLS;
	if (settings.with_rules && has_tick_asleep(row, &sample->ticks))
		copy_system_call(&sample->system_call);
	sample->outcome = CAPTURE_NO_PHP;
	__u64 innermost;
	if (!copy_in(&innermost, sizeof(innermost),
	             row->executor_globals + row->layout.eg_current_execute_data))
		return 0;

	sample->outcome = CAPTURE_UNDER_WAY;
	copy_instant(&capture, innermost);
	const __u64 request = sample->instant.request;
	capture.scratch->request_key =
		mix(control.seed + row->serial, request ? request : sample->ticks.time_ns);
	const __u8 *collector = sample->instant.flags[VM_FLAGS_COLLECTOR];
	if (row->is_unreadable)
		defer(&capture);
	else
		walk_chain(&capture, innermost, collector[row->layout.gc_active % COLLECTOR_BYTES]);
	const bool has_data = innermost || vm_instant_has_request_data(&sample->instant);
	sample->lacks_request = settings.with_request && has_data && !send_request(&capture);
	sample->lacks_c_stack = settings.with_c_stack && !send_c_stack(&capture);
	sample->wants_hold |= sample->lacks_request | sample->lacks_c_stack |
	                      (sample->outcome == CAPTURE_DEFERRED) |
	                      (settings.with_variables && has_data);
	return has_data && sample->outcome != CAPTURE_DEFERRED;
}

// Ticks for which nothing is sent are the loader's to count as missed.
INLINE void take_sample(void *context, struct sampled_row *row, __u32 index,
                        const struct captured_ticks *ticks)
{
	struct capture capture = {.row = row};
	if (ticks->time_ns < row->rested_ns || !find_scratch(&capture))
		return;
	struct captured_sample *sample = capture.sample;
	capture.scratch->row = index;
	sample->ticks = *ticks;
	// One that arrives has not run since on_leaving() sent that.
	if (row->progress && (ticks->clock == CLOCK_ON_CPU || !row->sent_progress))
		send_progress(index);
	if (capture_sample() && settings.with_rules)
		apply_rules(&capture);

	address_record(&capture, &sample->head, CAPTURE_SAMPLE);
	sample->is_held = (sample->wants_hold | sample->wants_descriptor) &&
	                  bpf_perf_event_output(context, &hold_requests, BPF_F_CURRENT_CPU, sample,
	                                        sizeof(struct hold_request)) == 0;
	row->is_held = sample->is_held;
	const bool is_urgent =
		sample->outcome == CAPTURE_NO_PHP || sample->wants_hold > sample->is_held ||
		bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > settings.buffer_size / 4;
	__u64 count = sample->outcome == CAPTURE_DEFERRED ? 0 : sample->count;
	OPAQUE(count);
	const bool is_sent =
		count <= CAPTURE_MAX_ENTRIES &&
		bpf_ringbuf_output(&records, sample,
	                           offsetof(struct captured_sample, frames) +
	                                   count * sizeof(struct captured_frame),
	                           is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
	if (is_sent && sample->has_route)
		row->routed_request = sample->instant.request;

	const __u64 work_ns = loader_time_ns() - ticks->time_ns;
	const __u64 earliest_ns = ticks->time_ns - BURST_CREDIT_NS;
	row->rested_ns = (row->rested_ns > earliest_ns ? row->rested_ns : earliest_ns) +
	                 SAMPLING_TIME_PER_WORK * (work_ns < MAX_WORK_NS ? work_ns : MAX_WORK_NS);
}

// A thread's own cpu-clock event, which counts only while it is on a CPU. The sample is left to
// on_timer_change(), later in the same interrupt, so that the kernel need verify its code only
// once.
SEC("perf_event")
int on_timer(void)
{
	__u32 index;
	struct sampled_row *row = row_of(current_tid(), &index);
	if (row && !row->left_ns)
		row->is_interrupted = true;
	return 0;
}

// The timer's period is only close to that of the ticks, so there may be none, or two.
INLINE void count_interrupt(struct sampled_row *row, struct captured_ticks *ticks)
{
	row->is_interrupted = false;
	row->interrupts++;
	ticks->ran_ns = row->ran_ns + ticks->time_ns - row->arrived_ns;
	ticks->charged_ns = row->charged_ns + ticks->time_ns - row->arrived_ns;
	ticks->first = row->run_ticks;
	ticks->end =
		((settings.by_cpu_time ? ticks->charged_ns : ticks->ran_ns) + row->run_phase_ns) /
		row->off_clock.period_ns;
	if (ticks->end > ticks->first)
		row->run_ticks = ticks->end;
}

INLINE void count_arrival(struct sampled_row *row, struct captured_ticks *ticks)
{
	__u64 left_ns = row->left_ns;
	ticks->woke_ns = row->woke_ns ? row->woke_ns : left_ns;
	ticks->clock = CLOCK_OFF_CPU;
	*(volatile __u64 *)&row->left_ns = 0;
	row->arrived_ns = ticks->time_ns;
	// The time that we took is no sign of a lack of CPUs, and counts as running.
	if (row->is_held && ticks->woke_ns == left_ns && !settings.by_cpu_time) {
		const __u64 off_ns = ticks->time_ns - left_ns;
		const __u64 held_ns = off_ns < MAX_HOLD_NS ? off_ns : MAX_HOLD_NS;
		left_ns += held_ns;
		row->ran_ns += held_ns;
		row->charged_ns += held_ns;
		row->charged_before_ns -= held_ns;
	}
	row->is_held = false;
	ticks->ran_ns = row->ran_ns;
	const __u64 origin_ns = row->start_ns + row->ran_ns;
	if (!row->charged_before_ns)
		row->charged_before_ns =
			kernel_word(bpf_get_current_task() + settings.task_cpu_time);
	if (settings.by_cpu_time || ticks->time_ns < left_ns)
		return;
	ticks->first = off_ticks_before(&row->off_clock, left_ns - origin_ns);
	ticks->end = off_ticks_before(&row->off_clock, ticks->time_ns - origin_ns);
}

// When any timer is started, or has expired.
//
// At sched_switch, the thread that comes has neither the CPU nor its memory yet. But the kernel
// starts its event's timer as soon as it has both, and before it runs an instruction of its own.
SEC("raw_tp")
int on_timer_change(void *context)
{
	__u32 index;
	struct sampled_row *row = row_of(current_tid(), &index);
	if (!row || !(row->left_ns || row->is_interrupted))
		return 0;
	struct captured_ticks ticks = {.time_ns = loader_time_ns(), .clock = CLOCK_ON_CPU};
	if (row->left_ns)
		count_arrival(row, &ticks);
	else
		count_interrupt(row, &ticks);
	if (ticks.end > ticks.first)
		take_sample(context, row, index, &ticks);
	return 0;
}

INLINE void wake_loader(void)
{
	struct capture_head record = {.kind = CAPTURE_WAKE};
	bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

// It spares the loader a read of a worker that goes to sleep after each request.
INLINE bool is_between_requests(const struct sampled_row *row)
{
	__u64 innermost;
	__u8 is_active = 0, has_started = 0;
	const uint64_t *flags = row->places.flags;
	if (!copy_in(&innermost, sizeof(innermost),
	             row->executor_globals + row->layout.eg_current_execute_data) ||
	    innermost)
		return false;
	copy_in(&is_active, 1, flags[VM_FLAGS_EXECUTOR]);
	copy_in(&has_started, 1, flags[VM_FLAGS_SAPI]);
	return !is_active && !has_started;
}

INLINE void save_registers(struct sampled_row *row, __u32 index, bool is_runnable)
{
	struct capture capture;
	row->pc = row->frame_register = row->op_register = 0;
	uint64_t *all =
		settings.with_c_stack ? bpf_map_lookup_elem(&saved_registers, &index) : NULL;
	if (all)
		copy_registers(all);
	if (!is_runnable || !find_scratch(&capture))
		return;
	copy_registers(capture.scratch->registers.words);
	row->pc = capture.scratch->registers.words[PC_WORD];
	row->frame_register = register_at(capture.scratch, row->places.frame_word);
	row->op_register = register_at(capture.scratch, row->places.op_word);
}

SEC("raw_tp")
int on_leaving(struct bpf_raw_tracepoint_args *context)
{
	__u32 index;
	struct sampled_row *row = row_of(current_tid(), &index);
	if (!row)
		return 0;
	const __u64 now_ns = loader_time_ns(), task = context->args[1];
	const __u32 state = (__u32)kernel_word(task + settings.task_state);
	const bool is_runnable = (__u8)context->args[0] || state == TASK_RUNNING;
	if (!row->left_ns) {
		row->ran_ns += now_ns - row->arrived_ns;
		row->charged_ns =
			kernel_word(task + settings.task_cpu_time) - row->charged_before_ns;
	}
	row->woke_ns = is_runnable ? now_ns : 0;
	row->is_between_requests = !is_runnable && is_between_requests(row);
	save_registers(row, index, is_runnable);
	if (row->progress)
		send_progress(index);
	*(volatile __u64 *)&row->left_ns = now_ns;
	if (state == TASK_DEAD) {
		row->has_ended = true;
		wake_loader();
	}
	return 0;
}

SEC("raw_tp")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	__u32 index;
	struct sampled_row *row = row_of(tid_of(context->args[0]), &index);
	if (row && !row->woke_ns)
		row->woke_ns = loader_time_ns();
	return 0;
}

// Of any process or thread, or of a new program in one. Without this, the loader of a pool would
// have to wake at every tick, to look for new workers.
SEC("raw_tp")
int on_birth(void)
{
	__sync_fetch_and_add(&control.births, 1);
	if (control.wakes_at_birth) {
		control.wakes_at_birth = false;
		wake_loader();
	}
	return 0;
}

// The loader runs this as itself.
SEC("raw_tp")
int learn_namespaces(void)
{
	control.learnt_ns = bpf_ktime_get_ns();
	const __u64 pid = kernel_word(bpf_get_current_task() + settings.task_pid);
	control.namespace_level = namespace_level_of(pid);
	control.namespace = id_at_level(pid, control.namespace_level).namespace;
	return 0;
}
