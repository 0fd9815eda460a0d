// Copies the chain of call frames out of PHP's VM stack. Knows addresses only, not names.
//
// One read takes the current frame's address together with the part of the VM stack that the last
// chain used. Frames elsewhere (generators, fibers, earlier pages) cost further reads.
#pragma once

#include "libcommon/space/read_queue.h"
#include "libcommon/zend/stack/collector.h"

enum {
	// From EG(vm_stack_top) to the end of EG(current_execute_data).
	VM_CHAIN_MAX_GLOBALS_SPAN = 256,
};

struct vm_frame {
	remote_addr addr;
	remote_addr function; // 0 in the dummy frames that PHP puts under some callbacks
	remote_addr opline;   // meaningless for a built-in function
	remote_addr object;   // $this, in a method that has one
	uint32_t call_info;
	bool is_unwinding;  // an exception is passing through
	bool is_delegating; // a generator that waits for the one inside it
	// What Swoole puts under a coroutine. It is no call, though up to Swoole 6.2.1 it has the
	// function that created the coroutine.
	bool is_coroutine_base;
};

enum chain_state {
	CHAIN_EMPTY,      // no PHP code is running
	CHAIN_ENDED,      // followed to a frame with no caller
	CHAIN_CUT,        // followed as far as asked
	CHAIN_BROKEN,     // it loops, or leads out of the address space
	CHAIN_UNREADABLE, // not even the executor globals are there
};

struct vm_window {
	remote_addr start;
	struct buffer bytes;
};

// All zeros is ready for use.
struct vm_chain {
	struct vm_frame *frames; // innermost first
	size_t count;
	size_t capacity;
	uint64_t request; // differs from one request to the next; 0 if that cannot be told

	// If the owner sets the address, the state is read along with the stack. While the
	// collector runs, the chain is followed past `max_frames`: it may have been entered
	// anywhere.
	remote_addr collector_globals;
	struct collector_state collector;

	remote_addr expected_start;
	remote_addr expected_end;
	struct vm_window top;
	struct vm_window other;
};

// Begins a round of `queue`.
enum chain_state vm_chain_read(struct vm_chain *chain, const struct interpreter *php,
                               struct read_queue *queue, size_t max_frames);

// The same for frames that PHP no longer links, given outermost first.
enum chain_state vm_chain_adopt(struct vm_chain *chain, const struct interpreter *php,
                                struct read_queue *queue, const remote_addr *frames, size_t count);

// The type in a variable slot of the innermost frame, or PHP_TYPE_UNDEF if it cannot be read.
uint8_t vm_chain_slot_type(const struct vm_chain *chain, const struct interpreter *php,
                           uint32_t slot_offset);

void vm_chain_free(struct vm_chain *chain);
