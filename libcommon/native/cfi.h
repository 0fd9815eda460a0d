// Call frame information: how to get from a place in a function to its caller's registers.
//
// libdw interprets a file's .eh_frame, and each answer is boiled down to a rule that is cheap to
// keep and to apply. The library is loaded on demand, so that other runs do not pay to start it.
#pragma once

#include <libelf.h>

#include "libcommon/base/error.h"
#include "libcommon/native/machine.h"

// Besides a register's number.
enum formula_base {
	FORMULA_CFA = MACHINE_REGISTER_COUNT,
	FORMULA_UNKNOWN,
};

// base + offset, or the word that is stored there.
struct formula {
	int32_t offset;
	uint8_t base;
	bool is_loaded;
};

struct unwind_rule {
	struct formula cfa;                    // the caller's stack pointer
	struct formula kept[MACHINE_MAX_KEPT]; // in the order of machine.kept
	struct formula return_address;
	uint32_t length; // of the code that it holds for, from the address that was asked about
	bool is_outermost;
	bool is_signal_frame; // its caller was interrupted, and made no call
};

// Must succeed before the rest is used. The message says what is missing.
bool cfi_load_library(struct error *err);

// NULL if the file has none. The result needs `elf`, but not its descriptor.
struct cfi *cfi_open(Elf *elf);
void cfi_close(struct cfi *cfi);

// `addr` is as the file has it.
bool cfi_find_rule(struct cfi *cfi, uint64_t addr, struct unwind_rule *rule);
