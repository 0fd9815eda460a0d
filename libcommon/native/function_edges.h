// The instructions at which a C function can be seen to begin and to end, in a stripped file.
//
// A return probe rewrites the stack, which fibers switch, so an end is watched with ordinary
// probes. A breakpoint inside an instruction would be fatal. So each address here is one that the
// unwinding table names, or is reached from such a one, or from a stack protector's check, over a
// few kinds of instruction whose length is certain. Addresses are the file's own.
#pragma once

#include "libcommon/native/function_index.h"
#include "libcommon/native/routines.h"

#if defined(__x86_64__)
#define FUNCTION_EDGES_ARE_KNOWN true
#else
#define FUNCTION_EDGES_ARE_KNOWN false
#endif

struct code_file {
	int fd;
	Elf *elf;
	struct cfi *cfi; // or NULL
	struct function_index index;
	struct routine_list routines;
};

struct code_addrs {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

// Takes the descriptor. cfi_load_library() must have succeeded.
struct code_file code_file_open(int fd);
void code_file_close(struct code_file *file);

// One that each call of the function meets once, before it has called anything. The kernel emulates
// a push, a call or a branch, and single-steps all else at four times the cost, so it is one of
// those if that can be.
uint64_t function_find_entry(const struct code_file *file, uint64_t start);

// Adds those that come after its work, and after that of the functions to which it hands over with
// a jump. A call can meet several, of which the last counts. It meets none if it leaves by
// longjmp(), or before it has made a frame.
void function_find_exits(const struct code_file *file, uint64_t start, struct code_addrs *exits);
