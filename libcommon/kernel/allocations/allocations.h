// Watching what PHP allocates, with uprobes on its allocator: how much each stack asks for, and
// where the block at an address was born.
//
// PHP's frees are not watched. A block that its allocator lists as live was born at the last
// allocation seen at its address, so births mean something only beside such a list, taken while the
// process is held and still has its probes. A block that grows is born again.
//
// A thread of its own reads what the kernel sends. The functions here are for any thread.
#pragma once

#include "libcommon/kernel/traced_processes.h"
#include "libcommon/trace/stack.h"
#include "libcommon/zend/interpreter.h"

struct allocation_options {
	bool with_births;      // which costs a second probe for some allocations
	bool with_malloc;      // what C libraries take too. With births, their frees are watched
	bool is_exec_followed; // the caller has the process under ptrace, and ends the watch at an
	                       // exec
	// A command-line PHP is sent SIGURG when its script has ended, and it still has its
	// variables. That is for traced_command.h, which holds it there.
	bool signals_script_end;
	uint32_t max_overhead; // in percent of max_execution_time; 0 for any
	uint32_t buffer_size;  // 0 for the default
};

struct allocations *allocations_open(const struct allocation_options *options, struct error *err);

// Waits until the probes are gone. The stacks go with it.
void allocations_close(struct allocations *allocations);
DEFINE_AUTO_POINTER(struct allocations, allocations_close)

// Gives one process its probes, and guards it until the end. It may be running, or stopped under
// the caller's ptrace. With `is_exec_followed`, the error's code is EAGAIN or ENOEXEC until PHP has
// started (startup_watch.h says when to ask again, and `php` has its flag); without, this waits.
bool allocations_watch(struct allocations *allocations, pid_t pid, struct loaded_php *php,
                       struct error *err);

// In place of that, for a caller that adds processes and takes the loader's notices itself.
struct traced_processes *allocations_traced(struct allocations *allocations);
struct loader *allocations_loader(struct allocations *allocations);

// Records no more, reads what is waiting, and begins to take the probes out.
void allocations_stop(struct allocations *allocations);

// Sizes are the allocator's own, rounded up as in memory_get_usage().
struct birth {
	uint64_t addr;
	uint64_t size;
	// Innermost frame first, and never empty. Equal stacks are equal pointers, with dense ids.
	const struct stack *stack;
	bool is_malloc; // and not freed since
};

typedef void birth_fn(void *context, const struct birth *birth);

// The last birth at each address of that process, in no order, after reading what is waiting. One
// whose address is not the start of a live block of that size has been freed. There are none if
// its probes were taken out early, and none from before a loss.
void allocations_visit_births(struct allocations *allocations, pid_t pid, birth_fn *visit,
                              void *context);

struct watched_process {
	pid_t pid;
	remote_addr heap; // as in struct allocator; 0 in a thread-safe PHP
	struct tsrm tsrm; // which leads to the heaps of such a one
};

struct watched_processes {
	struct watched_process *items;
	size_t count;
	size_t capacity;
};

// Adds all that were ever given probes, in that order. One that ran PHP anew is there again.
void allocations_list_processes(struct allocations *allocations, struct watched_processes *list);

struct allocation_total {
	const struct stack *stack;
	pid_t pid;
	bool is_malloc;
	uint64_t bytes; // a block that grows counts for what it gains
	uint64_t count;
};

struct allocation_totals {
	struct allocation_total *items;
	size_t count;
	size_t capacity;
};

// Adds what each stack of each process has allocated since the last call. With births, none
// are kept.
void allocations_take_totals(struct allocations *allocations, struct allocation_totals *totals);

// Warns of whatever was lost, and returns how many allocations that was.
uint64_t allocations_tell_losses(struct allocations *allocations);
