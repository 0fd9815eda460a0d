// Static probes (USDT), as the notes of an ELF file describe them.
#pragma once

#include <gelf.h>

#include "libcommon/base/str.h"
#include "libcommon/kernel/records.h"

struct usdt_note {
	struct str name;
	const char *operands; // where its arguments are, in our architecture's assembly language
	uint64_t addr;        // as linked, as is the next
	uint64_t semaphore;
};

typedef void usdt_visit_fn(void *context, struct usdt_note note);

void usdt_visit_notes(Elf *elf, const char *provider, usdt_visit_fn *visit, void *context);

// Reads one such as "-4@%r13d" or "8@[sp, 16]", and the spaces after it, and moves past them.
bool usdt_parse_operand(const char **text, struct operand *operand);
