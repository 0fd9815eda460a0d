// What PHP does in a request besides running code: starting it, compiling, and shutting it down.
#pragma once

#include "libcommon/zend/interpreter.h"
#include "libcommon/zend/stack/instant.h"

enum request_phase {
	PHASE_NONE, // between requests, or in a process that serves none
	PHASE_STARTUP,
	PHASE_SHUTDOWN,
};

// Sets the addresses of the flags that the functions below look at.
void phase_add_places(const struct interpreter *php, struct vm_places *places);

// Reads those flags from a live process. Returns the current frame at that instant, or 0.
remote_addr phase_read(const struct interpreter *php, const struct vm_places *places,
                       struct vm_instant *instant);

// For an instant at which there was no frame.
enum request_phase phase_of(const struct layout *layout, const struct vm_instant *instant);

bool phase_is_compiling(const struct vm_instant *instant);

// How many script files PHP is expected to hold open while code runs. May read.
uint8_t phase_count_kept_files(const struct interpreter *php);

// For an instant at which the innermost frame stood on an include. Opcache optimises and stores a
// script after the compiler has finished, but before its file is closed.
bool phase_has_new_file(const struct vm_instant *instant, uint8_t kept_files);

// One system call. False if it cannot be read.
bool phase_is_between_requests(const struct interpreter *php);
