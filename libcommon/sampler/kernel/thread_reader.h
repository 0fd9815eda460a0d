// The ways to a sample of one thread under --engine=bpf: from what the kernel has captured, and
// from outside while the kernel's row says that the thread is off its CPU.
#pragma once

#include "libcommon/kernel/sampling/programs.h"
#include "libcommon/sampler/kernel/captured_stacks.h"
#include "libcommon/sampler/sample_source.h"

struct thread_reader {
	struct target_reader reader;
	const struct extras_plan *plan; // or NULL
	struct thread_timer timer;
	uint64_t last_doubt;

	// Of the next captured sample.
	struct live_request request;
	uint32_t missing_parts; // a bit for each that the kernel has yet to send
	struct sample_request shown_request;
	struct captured_registers registers;
	remote_addr c_stack_start;
	struct buffer c_stack;
	struct buffer found_of_request;
	struct buffer found_in_frames;
};

struct thread_reading {
	enum read_result result;
	struct stack_read read;
	bool is_detached; // see struct stack_verdict
	// What the row had during a read from outside that is guarded.
	uint64_t left_ns;
	uint64_t woke_ns;
	uint64_t ran_ns;
	uint64_t pc;
};

// Fills in what the timer's row needs of the target.
void thread_reader_open(struct thread_reader *thread, struct target *target,
                        struct frame_table *frames, const struct sampler_options *options);
void thread_reader_close(struct thread_reader *thread);

// Takes a record that comes before a sample.
void thread_reader_add_part(struct thread_reader *thread, const struct capture_head *record,
                            size_t size);

// For a sample that is whole or cut. What it lacks is left out.
struct thread_reading thread_reader_take(struct thread_reader *thread,
                                         struct captured_stacks *stacks,
                                         const struct captured_sample *sample, struct error *err);

// With `must_be_off`, one that is on a CPU gives READ_ELSEWHERE. Otherwise it is read as it runs.
struct thread_reading thread_reader_read(struct thread_reader *thread, bool must_be_off,
                                         struct error *err);

// Keeps the request of a sample that was read from outside, for the captured ones that follow.
void thread_reader_keep_request(struct thread_reader *thread, uint64_t time_bits,
                                const struct sample_request *request);
